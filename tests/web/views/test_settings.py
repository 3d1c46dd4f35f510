import json
import re

from memory.models import Role
from tests.pages import press
from tests.runtimes import add
from tests.support import make_agent, teammate

SETTINGS = "/agents/ada/settings/"


def links(page, label):
    nav = re.search(rf'<nav[^>]* aria-label="{label}">(.*?)</nav>', page.text, re.S)[1]
    return re.findall(r"<a [^>]*>([\w ]*\w)", nav)


def current(page):
    return re.findall(r'aria-current="(?:page|true)"[^>]*>([\w ]*\w)', page.text)


def test_the_top_bar_has_four_places_and_an_agent_five_tabs(web, root):
    make_agent(root)
    page = web.get(SETTINGS)
    assert links(page, "Site") == ["Agents", "Inbox", "Search", "Admin"]
    assert links(page, "Agent") == ["Memory", "Review", "History", "Connect", "Settings"]


def test_each_page_says_which_place_and_tab_it_is_under(web, root):
    make_agent(root)
    assert current(web.get("/overview/")) == ["Agents", "Overview"]
    assert current(web.get("/purge/")) == ["Admin", "Purge"]
    assert current(web.get("/agents/ada/blame/")) == ["Agents", "History", "Blame"]
    assert current(web.get("/agents/ada/activity/")) == ["Agents", "History", "Activity"]
    assert current(web.get("/agents/ada/template/")) == ["Agents", "Settings"]


def test_a_viewer_has_no_admin_place(client, root, db):
    client.force_login(teammate("vi", Role.VIEWER).user)
    assert links(client.get("/"), "Site") == ["Agents", "Inbox", "Search"]


def test_a_budget_saved_in_settings_leads_back_there_also_after_a_question(web, root):
    config = make_agent(root, config={"memory": False}).with_name("agent.config.json")
    question = press(web, web.get(SETTINGS), "Save budget", new_budget=9000)
    saved = press(web, question, "Replace it")
    assert saved.redirect_chain == [(f"{SETTINGS}#budget", 302)]
    assert json.loads(config.read_text()) == {"memory": {"retrievalBudgetTokens": 9000}}


def test_no_page_offers_a_setting_that_the_runtime_would_ignore(web, root, tmp_path):
    make_agent(root)
    assert "Automatic consolidation" in web.get(SETTINGS).text
    notes = tmp_path / "notes.md"
    notes.write_text("- a\n")
    agent = add(notes)
    for tab in ("settings", "connect"):
        page = web.get(f"/agents/{agent.id}/{tab}/")
        assert page.status_code == 200
        assert "Automatic consolidation" not in page.text
        assert "Save budget" not in page.text
