from tests.callers import live
from tests.support import bullets, make_agent

SECRET = "Tulip-88-Garden"


def test_each_figure_links_to_a_list_of_that_many_agents(web, root):
    make_agent(root, "cut", bullets(60))
    make_agent(root, "leaky", f"- Password: {SECRET}\n")
    make_agent(root, "broken", config=b"{")
    live(name="leaky").update(f"- Password: {SECRET}\n- more\n")
    page = web.get("/overview/")
    lists = {
        shelf: [each.folder for each in web.get("/", {"shelf": shelf}).context["page"]]
        for shelf, _ in page.context["figures"]
    }
    assert lists == {
        "cut": ["cut"],
        "full": [],
        "unreviewed": ["leaky"],
        "flagged": ["leaky"],
        "secrets": ["leaky"],
        "broken": ["broken"],
        "silent": [],
    }
    for shelf, count in page.context["figures"]:
        assert f'href="/?shelf={shelf}"' in page.text
        assert count == len(lists[shelf]), shelf
    assert sum(day.agents for day in page.context["days"]) == 1
    assert "The prompt leaves out lines" in page.text
