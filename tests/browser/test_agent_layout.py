"""What an agent's page has in a laptop's first screen."""

import re

import pytest
from playwright.sync_api import expect

from memory import Agent
from tests.browser.actions import save, type_at_end
from tests.repositories import Repo
from tests.runtimes import claude_code, notes, wunderland_project
from tests.support import bullets, make_agent, run
from tests.sync.conftest import Laptop

pytestmark = pytest.mark.slow

LAPTOPS = ((1366, 768), (1440, 900))
FIRST_LINE = 30  # pixels, with the padding above it


def expect_the_editor_in_the_top_third(page, path=None):
    """Its first line of text counts, and not its toolbar."""
    if path:
        page.goto(path)
    for width, height in LAPTOPS:
        page.set_viewport_size({"width": width, "height": height})
        text_top = page.locator(".ace_editor").bounding_box()["y"]
        assert page.evaluate("scrollY") == 0
        assert text_top + FIRST_LINE <= height / 3, page.url
        expect(page.locator("#save")).to_be_in_viewport(ratio=1)


def test_a_plain_agent_has_an_editor_a_prompt_and_one_line_for_its_empty_buffer(root, visit):
    make_agent(root)
    Agent.open("ada").begin_turn("Hello")  # a session that has stored nothing
    page = visit("/agents/ada/")
    expect_the_editor_in_the_top_third(page)
    expect(page.locator("main input:not([type=checkbox]):visible")).to_have_count(0)
    expect(page.locator("#buffer-glance")).to_be_hidden()
    expect(page.locator("#buffer")).to_be_in_viewport(ratio=1)
    assert page.locator("#buffer").bounding_box()["height"] < 48
    page.get_by_text("The buffer is empty").click()
    expect(page.locator(".slot:visible")).to_have_count(7)


def test_the_editor_is_in_the_top_third_over_its_limit_with_users_and_with_shared_memories(visit):
    page = visit("/")
    page.get_by_role("button", name="Add example agents").click()
    page.get_by_text("Release manager").wait_for()
    for agent in ("example-over-budget", "example-busy-buffer", "example-policies@shared", "example-shop"):
        expect_the_editor_in_the_top_third(page, f"/agents/{agent}/")
    expect(page.locator("#together")).to_contain_text("2 memories")
    page.get_by_role("navigation", name="Agent").get_by_role("link", name="Users").click()
    expect_the_editor_in_the_top_third(page, page.locator("#users a.name").first.get_attribute("href"))


def test_the_editor_is_in_the_top_third_with_topics_and_for_rules(home, visit):
    topics = {f"a-topic-with-a-long-name-that-the-agent-chose-{number}.md": "- x\n" for number in range(4)}
    run("add", claude_code(home, {"MEMORY.md": f"{notes(200)}- Keep me <!-- pinned -->\n", **topics}))
    repo = Repo.create(home / "code/api", {"CLAUDE.md": "- Use tabs\n", "AGENTS.md": "- Use tabs\n"})
    run("add", repo.path, "--runtime", "rules")
    repo.write({"CLAUDE.md": "- Use spaces\n"})
    page = visit("/agents/claude-shop/")
    expect_the_editor_in_the_top_third(page)
    expect_the_editor_in_the_top_third(page, f"/agents/claude-shop/memories/{min(topics)}/")
    expect_the_editor_in_the_top_third(page, "/agents/rules-api/")
    expect(page.locator("#rules-notice")).to_be_in_viewport()


def test_the_editor_is_in_the_top_third_for_an_agent_of_wunderland(home, visit):
    run("add", wunderland_project(home, {}))
    page = visit("/agents/chat-shop/")
    expect_the_editor_in_the_top_third(page)
    expect(page.locator("#remedy")).to_be_in_viewport()
    page.get_by_label("Through Connect").check()
    expect(page.locator("#totals")).to_contain_text("The whole prompt has")


def test_the_editor_is_in_the_top_third_under_review_with_a_proposal_waiting(root, visit):
    make_agent(root)
    run("policy", "ada", "review")
    page = visit("/agents/ada/")
    type_at_end(page, "- new\n")
    save(page)
    page.locator("#own-proposal").wait_for()
    page.reload()
    expect_the_editor_in_the_top_third(page)


def test_several_machines_take_one_line_that_stays_open_while_one_types(visit, server, tmp_path):
    page = visit("/machines/")
    for name in ("laptop", "desktop", "mini"):
        token = re.search(r"wm_\w+", run("token", "create", "--machine", name).stdout)[0]
        machine = Laptop(tmp_path / name, server.url, token)
        machine.agent(f"- From {name}\n")
        machine.sync(*(() if name == "laptop" else ("ada", "--with", "ada@laptop")))
    expect_the_editor_in_the_top_third(page, "/agents/ada@laptop/")
    expect(page.locator("#sync .badge")).to_have_count(3)
    assert page.locator("#sync").bounding_box()["height"] < 30
    page.locator("#sync summary").click()
    type_at_end(page, "- typed\n")
    expect(page.locator("#memory-section")).to_contain_text("typed")
    expect(page.get_by_text("--with ada@laptop")).to_be_visible()


def test_the_notice_that_the_memory_changed_is_in_the_first_screen(root, visit):
    path = make_agent(root, text=bullets(60))
    page = visit("/agents/ada/", viewport={"width": 1366, "height": 768})
    type_at_end(page, "- mine\n")
    path.write_text(f"- theirs\n{bullets(60)}")
    expect(page.get_by_text("The memory changed while you were editing")).to_be_in_viewport(ratio=1)


def test_a_limit_is_previewed_as_it_is_typed_and_saving_it_keeps_the_draft(root, visit):
    path = make_agent(root, text=bullets(5))
    page = visit("/agents/ada/")
    meter = page.locator("#meter")
    type_at_end(page, "- draft\n")
    page.get_by_role("link", name="Change the limit").click()
    page.keyboard.type("25")
    expect(meter).to_contain_text("of 25 tokens")
    expect(meter).to_contain_text("left out")
    page.keyboard.press("Escape")
    expect(meter).to_contain_text("of 200 tokens")

    page.get_by_role("link", name="Change the limit").click()
    page.keyboard.type("777\n")
    expect(page.get_by_label("Limit, in tokens")).to_be_hidden()
    expect(meter).to_contain_text("of 777 tokens")
    expect(page.locator("#content")).to_have_value(f"{bullets(5)}- draft\n")
    assert path.read_text() == bullets(5)
    assert "777" in path.with_name("agent.config.json").read_text()


@pytest.mark.parametrize(("policy", "said"), [("open", "Saved."), ("review", "Proposed.")])
def test_a_save_over_the_limit_is_confirmed_once_and_does_not_move_the_button(root, visit, policy, said):
    make_agent(root, text=bullets(200))
    run("policy", "ada", policy)
    page = visit("/agents/ada/", viewport={"width": 1366, "height": 768})
    before = page.locator("#save").bounding_box()
    type_at_end(page, "- new\n")
    save(page)
    expect(page.locator("#toasts")).to_contain_text(said)
    expect(page.locator("#draft-state")).to_be_empty()
    expect(page.locator("#workspace")).not_to_contain_text(said)
    expect(page.locator("#save")).to_be_in_viewport(ratio=1)
    assert page.locator("#save").bounding_box()["y"] == before["y"]
