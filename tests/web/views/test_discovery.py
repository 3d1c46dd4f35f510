"""The pages of added agents."""

import json
import re

import pytest

from memory.models import Role
from tests.runtimes import add, claude_code, hermes, notes, openclaw, write, wunderland_project
from tests.support import make_agent, signed_in, teammate

pytestmark = pytest.mark.django_db
SECRET = "tulip-88-garden"
TABS = ("", "review/", "history/", "history/1/", "blame/", "removed/", "activity/?q=fact", "download/")


def test_only_admins_are_offered_what_was_found_and_only_that_can_be_added(web, home):
    folder = claude_code(home, {"MEMORY.md": "- fact\n"})
    other = write(home, {"private.md": "- mine\n"}) / "private.md"
    assert "Claude Code: shop" not in signed_in(teammate(role=Role.REVIEWER)).get("/").text
    assert "Claude Code: shop" in web.get("/").text
    assert web.post("/add/", {"path": [str(folder), str(other)]}).status_code == 404
    for _ in range(2):
        assert web.post("/add/", {"path": str(folder)}).url == "/agents/claude-shop/"
    assert 'id="discovered"' not in web.get("/").text


def test_every_tab_of_a_nested_memory_stays_with_it(web, home):
    add(openclaw(home, {"MEMORY.md": "- main\n", "memory/a b#1.md": "- fact\n"}))
    page = web.get("/agents/openclaw/", {"memory": "memory/a b#1.md"}).url
    assert page == "/agents/openclaw/memories/memory/a%20b%231.md/"
    assert [tab for tab in TABS if web.get(page + tab).status_code != 200] == []
    posts = re.findall(r'(?:action|hx-post|data-pulse)="(/agents/[^"]*)"', web.get(page).text)
    assert posts
    assert [target for target in posts if not target.startswith(page)] == []


def test_one_file_gets_no_switcher_and_nothing_that_its_runtime_would_ignore(web, home):
    agent = add(write(home / "shop", {"AGENTS.md": notes(300)}) / "AGENTS.md")
    page = web.get(f"/agents/{agent.id}/").text
    assert "No limit" in page
    assert [
        word for word in ('aria-label="Memories"', 'limit"', "Template", 'id="buffer"') if word in page
    ] == []
    assert web.get(f"/agents/{agent.id}/template/").status_code == 404


def test_no_page_has_a_secret_of_their_configs(web, home):
    add(openclaw(home, {"MEMORY.md": "- fact\n"}, {"gateway": {"token": SECRET}}))
    add(hermes(home, {"MEMORY.md": "fact"}, f"api_key: [{SECRET}"))
    pages = ["/", "/inbox/", *(f"/agents/{agent}/{tab}" for agent in ("openclaw", "hermes") for tab in TABS)]
    assert [page for page in pages if SECRET in web.get(page).text] == []
    assert ">4</strong> of 2,200 characters" in web.get("/agents/hermes/").text


def test_a_folder_with_no_memory_file_says_so_and_names_its_markdown(web, root):
    write(make_agent(root, text=None).parent, {"memory/MEMORY.md": "- fact\n"})
    listed = web.get("/").text
    assert "No memory file" in listed
    assert "Fits" not in listed
    assert "does have memory/MEMORY.md" in web.get("/agents/ada/").text


def test_a_chat_agent_gets_no_limit_to_save_until_it_is_linked_and_then_one_click_delivers_it(
    web, home, default_roots
):
    path = make_agent(default_roots[1], "chat-shop", notes(200))
    page = web.get("/agents/chat-shop/").text
    assert "project was not found" in page
    assert "Save limit" not in page
    assert web.post("/agents/chat-shop/limit/", {"limit": 9000}).status_code == 409
    assert not path.with_name("agent.config.json").exists()

    project = wunderland_project(home, {"secrets": {"key": SECRET}})
    add(project)
    assert "Turn memory.infiniteContext off" in web.get("/agents/chat-shop/").text
    page = web.post("/agents/chat-shop/remedy/", follow=True).text
    assert "puts this file in the prompt" in page
    assert "Save limit" in page
    assert json.loads((project / "agent.config.json").read_text()) == {
        "secrets": {"key": SECRET},
        "memory": {"infiniteContext": {"enabled": False}},
    }


def test_code_in_a_runtimes_notice_is_set_as_code(web, root, home):
    agent = add(openclaw(home, {"MEMORY.md": "- a\n"}))
    assert "<code>openai/</code>" in web.get(f"/agents/{agent.id}/").text
