from memory.models import Grant, Policy, Role
from memory.services.agents import agent_settings
from memory.services.review import proposals
from memory.services.writes import write_path
from tests.pages import press
from tests.support import make_agent, open_agent, signed_in, teammate


def test_search_finds_any_script_and_history_on_request(web, root):
    make_agent(root, text="- ВСТРЕЧА 100%\n")
    write_path.save(open_agent(), "- 会議は火曜日\n")

    def hits(**query):
        return [lines for _, lines in web.get("/search/", query).context["hits"]]

    assert hits(q="火曜") == [[(1, "- 会議は火曜日")]]
    assert hits(q="встреча") == []
    assert hits(q="%") == []
    assert hits(q="встреча", history="on") == [[(1, "- ВСТРЕЧА 100%")]]


def test_a_search_result_opens_the_editor_at_its_line_unless_it_is_from_an_old_version(web, root):
    make_agent(root, text="- Likes tea\n- Port: 8000\n")
    assert 'href="/agents/ada/#line-2"' in web.get("/search/?q=8000").text
    write_path.save(open_agent(), "- Likes tea\n")
    page = web.get("/search/?q=8000&history=on").text
    assert 'href="/agents/ada/"' in page
    assert "#line-" not in page


def test_a_fact_is_corrected_across_agents_and_undone_as_one(web, root):
    paths = [make_agent(root, name, "- Office: Leeds\n") for name in ("ada", "bob", "cyd")]
    agent_settings.set_policy(open_agent("bob"), Policy.FROZEN)
    agent_settings.set_policy(open_agent("cyd"), Policy.REVIEW)
    asked = {"phrase": "leeds", "replacement": "York"}
    open_agent()
    seen = [
        f"{each.version.memory_id}:{each.version.number}"
        for each in web.post("/corrections/", asked).context["planned"]
    ]
    page = web.post("/corrections/", asked | {"seen": seen, "apply": ""}, follow=True)
    assert sorted(str(result).split(".")[0] for result in page.context["results"]) == [
        "Not changed",
        "Pending",
        "Saved",
    ]
    paths[0].write_text(paths[0].read_text() + "- later\n")
    web.post(page.redirect_chain[0][0])
    assert paths[0].read_text() == "- Office: Leeds\n- later\n"
    assert proposals.of_agent(open_agent("cyd")).get().status == "superseded"


def test_past_corrections_say_what_each_did_and_when(web, root):
    make_agent(root, text="".join(f"- <host{number}>\n" for number in range(6)))
    for number in range(6):
        memory = open_agent().memory
        sent = {"phrase": f"<host{number}>", "replacement": f"server{number}" if number else "", "apply": ""}
        latest = web.post("/corrections/", sent | {"seen": f"{memory.pk}:{memory.head.number}"}).url
    web.post(latest)
    rows = web.get("/search/").text.split("<li>")[1:]
    assert len(rows) == 6
    assert "Replaced “&lt;host5&gt;” with “server5”" in rows[0]
    assert "Undone" in rows[0]
    assert "Removed the lines with “&lt;host0&gt;”" in rows[5]
    assert "in 1 memory file, <time" in rows[5]


def test_a_corrections_preview_says_what_it_does_and_cancels_to_the_search(web, root):
    make_agent(root, text="- R&D is in Leeds\n")
    open_agent()
    replacing = web.post("/corrections/", {"phrase": "R&D", "replacement": "Research"}).text
    assert "The correction replaces “R&amp;D” with “Research”" in replacing
    assert 'href="/search/?q=R%26D">Cancel' in replacing
    assert (
        "The correction removes each line that has “Leeds”"
        in web.post("/corrections/", {"phrase": "Leeds"}).text
    )


def test_a_correction_changes_each_spelling_that_the_search_found(web, root):
    path = make_agent(root, text="- Hauptstraße 5, or ＨＡＵＰＴＳＴＲＡＳＳＥ 7\n")
    found = web.get("/search/", {"q": "hauptstrasse"})
    assert "<mark>Hauptstraße</mark>" in found.text
    press(web, press(web, found, "Preview the correction", replacement="Ring"), "Change the ticked files")
    assert path.read_text() == "- Ring 5, or Ring 7\n"


def test_a_correction_ticks_only_what_it_can_change(root, db):
    for name in ("ada", "bob", "cyd"):
        make_agent(root, name, "- Office: Leeds\n")
    editor = teammate(role=Role.VIEWER)
    for name in ("ada", "cyd"):
        Grant.objects.create(user=editor.user, role=Role.EDITOR, agent=open_agent(name).record)
    agent_settings.set_policy(open_agent("cyd"), Policy.FROZEN)
    web = signed_in(editor)
    plan = press(web, web.get("/search/", {"q": "leeds"}), "Preview the correction", replacement="York")
    assert "This would change 1 memory file" in plan.text
    assert plan.text.count(" checked>") == 1
    assert "You may only view this agent" in plan.text
    assert "This agent is frozen" in plan.text


def test_a_correction_that_is_undone_in_part_says_so(web, root):
    for name in ("ada", "bob", "cyd"):
        make_agent(root, name, "- Office: Leeds\n")
    plan = press(web, web.get("/search/", {"q": "leeds"}), "Preview the correction", replacement="York")
    done = press(web, plan, "Change the ticked files")
    agent_settings.set_policy(open_agent("bob"), Policy.FROZEN)
    agent_settings.set_policy(open_agent("cyd"), Policy.REVIEW)
    press(web, done, "Undo this")
    listed = web.get("/search/").text
    assert "Not undone in 1 file" in listed
    assert "The undo awaits approval in 1 file" in listed
    assert ">Undone<" not in listed


def test_the_audit_log_finds_an_agent_by_its_name_and_names_corrections_and_purges(web, root):
    make_agent(root, text="- Office: Leeds, Elm Street\n", config={"displayName": "Zoë Support"})
    plan = press(web, web.get("/search/", {"q": "leeds"}), "Preview the correction", replacement="York")
    press(web, plan, "Change the ticked files")
    web.post("/purge/", {"phrase": "Elm Street"})
    page = web.get("/audit/", {"agent": "zoë support", "action": "write"}).context["page"]
    assert [entry.detail for entry in page][:2] == ["Version 3 (purge)", "Version 2 (correction)"]
