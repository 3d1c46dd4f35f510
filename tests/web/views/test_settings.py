import json
import re

from memory.models import Role
from memory.services.agents import lifecycle
from tests.pages import press
from tests.runtimes import add, wunderland_project
from tests.support import make_agent, owner, signed_in, teammate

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
    assert links(page, "Agent")[:-1] == ["Memory", "Review", "History", "Connect", "Settings"]


def test_each_page_says_which_place_and_tab_it_is_under(web, root):
    make_agent(root)
    assert current(web.get("/overview/")) == ["Agents", "Overview"]
    assert current(web.get("/purge/")) == ["Admin", "Purge"]
    assert current(web.get("/agents/ada/blame/")) == ["Agents", "History", "Blame"]
    assert current(web.get("/agents/ada/activity/")) == ["Agents", "History", "Activity"]
    assert current(web.get("/agents/ada/template/")) == ["Agents", "Settings"]
    assert current(web.get("/shared/new/")) == ["Agents"]


def test_the_pages_of_an_account_lead_to_each_other(web):
    for path, tab in (("/account/", "Account"), ("/tokens/", "API tokens")):
        page = web.get(path)
        assert links(page, "Your account") == ["Account", "API tokens"]
        assert current(page) == ["owner", tab]


def test_machines_is_one_click_from_the_list_of_agents(web):
    for path, tab in (("/", "List"), ("/overview/", "Overview"), ("/machines/", "Machines")):
        page = web.get(path)
        assert links(page, "Show the agents as") == ["List", "Overview", "Machines"]
        assert current(page)[:2] == ["Agents", tab]


def test_someone_who_cannot_change_a_setting_is_told_who_can(web, root):
    make_agent(root)
    viewers = signed_in(teammate("vi", Role.VIEWER)).get(SETTINGS).text
    assert "A reviewer or an admin of this agent can change them" in viewers
    assert "To attach one" not in viewers
    assert "Only an admin of this agent" in signed_in(teammate()).get(SETTINGS).text
    assert "admin of this agent" not in web.get(SETTINGS).text


def test_consolidation_names_the_agents_own_threshold(web, root):
    make_agent(root, config={"workingMemoryBuffer": {"consolidationThreshold": 0.9}})
    assert "at 0.90 or more" in web.get(SETTINGS).text


def test_the_overview_saves_the_policy_of_new_agents_and_shows_it_chosen(web, root):
    page = press(web, web.get("/overview/"), "Save", policy="guarded")
    assert 'value="guarded" checked> <span><strong>Guarded:</strong> risky' in page.text


def test_a_viewer_has_no_admin_place(client, root, db):
    client.force_login(teammate("vi", Role.VIEWER).user)
    assert links(client.get("/"), "Site") == ["Agents", "Inbox", "Search"]


def test_a_limit_saved_in_settings_leads_back_there_also_after_a_question(web, home, default_roots):
    project = wunderland_project(home, {"memory": False})
    settings = f"/agents/{add(project).id}/settings/"
    question = press(web, web.get(settings), "Save limit", limit=450)
    assert current(question) == ["Agents", "Settings"]
    saved = press(web, question, "Replace that value")
    assert saved.redirect_chain == [(f"{settings}#limit", 302)]
    config = json.loads((project / "agent.config.json").read_text())
    assert config == {"memory": {"retrievalBudgetTokens": 9000}}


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
        assert "Save limit" not in page.text


def test_the_settings_of_a_shared_memory_do_not_call_it_an_agent(web, root):
    lifecycle.create_shared("rules", owner(), "- Be kind\n")
    address = "/agents/rules@shared/settings/"
    pages = [web.get(address), signed_in(teammate()).get(address)]
    press(web, pages[0], "Archive")
    for page in (*pages, web.get(address)):
        assert "this shared memory" in page.text.lower()
        assert "this agent" not in page.text.lower()
