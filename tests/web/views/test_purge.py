import pytest

from memory.core.errors import InvalidInput
from memory.models import Policy, Purge
from memory.services.access import as_itself
from memory.services.agents import agent_settings
from memory.services.writes import write_path
from tests.support import make_agent, open_agent


def test_a_preview_counts_files_and_stored_texts_and_changes_nothing(web, root):
    path = make_agent(root, text="- Lives at <b>Elm Street</b>\n")
    make_agent(root, "bob")
    open_agent()
    agent_settings.set_policy(open_agent("bob"), Policy.REVIEW)
    write_path.save(as_itself(open_agent("bob")), "- elm street\n")
    page = web.post("/purge/", {"phrase": "ELM STREET", "preview": ""}).text
    assert "1 memory file and 2 stored texts" in page
    assert "&lt;b&gt;<mark>Elm Street</mark>&lt;/b&gt;" in page
    assert "Elm Street" in path.read_text()
    assert Purge.objects.count() == 0


@pytest.mark.django_db(transaction=True)  # compacting cannot run in a transaction
def test_a_purge_that_finds_nothing_says_so_and_a_masked_secret_is_refused(web, root):
    make_agent(root)
    assert "Nothing had that text" in web.post("/purge/", {"phrase": "not anywhere"}, follow=True).text
    refused = web.post("/purge/", {"phrase": "sk-p••••••••"})
    assert refused.status_code == 400
    assert "is a masked secret" in refused.text
    assert Purge.objects.count() == 1


def test_a_text_that_was_purged_twice_is_allowed_again_by_one_click(web, root):
    path = make_agent(root, text="- Needs approval\n")
    for _ in range(2):
        web.post("/purge/", {"phrase": "approval"})
    with pytest.raises(InvalidInput, match="purged"):
        write_path.save(open_agent(), "- Ask for approval\n")
    web.post(f"/purge/{Purge.objects.first().pk}/allow/")
    write_path.save(open_agent(), "- Ask for approval\n")
    assert path.read_text() == "- Ask for approval\n"


def test_past_purges_are_told_apart_by_number_and_length_and_never_quote_the_text(web, root):
    make_agent(root, text="- Lives at Elm Street\n- Code 123456\n")
    for phrase in ("Elm Street", "123456"):
        web.post("/purge/", {"phrase": phrase})
    first, second = Purge.objects.order_by("pk")
    page = web.get("/purge/").text
    newer, older = page.partition("Past purges")[2].split("<li>")[1:]
    assert f"Purge {first.pk}<" in older
    assert "a text of 10 characters" in older
    assert f"Purge {second.pk}<" in newer
    assert "a text of 6 characters" in newer
    assert "Elm Street" not in page
