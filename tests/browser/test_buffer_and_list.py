import pytest
from playwright.sync_api import expect

from tests.browser.actions import expect_draft, open_buffer, type_at_end
from tests.support import make_agent

pytestmark = pytest.mark.slow


def store(page, content, priority, tags):
    page.get_by_label("New item").fill(content)
    page.get_by_label("Its priority").select_option(priority)
    page.get_by_label("Its tags").fill(tags)
    page.get_by_role("button", name="Store").click()
    expect(page.get_by_label("New item")).to_have_value("")


def test_changing_the_buffer_updates_the_prompt_and_leaves_the_draft_alone(root, visit):
    path = make_agent(root)
    page = visit("/agents/ada/")
    type_at_end(page, "- draft\n")
    open_buffer(page)
    store(page, "train at nine", "high", "trip")
    store(page, "train at ten", "low", "trip, late")
    expect(page.locator("#interference")).to_contain_text("tagged trip. Their activations are 0.50 apart")
    expect(page.locator(".arcs path")).to_have_count(1)
    expect(page.locator(".slot")).to_have_count(8)
    expect(page.locator("#prompt")).to_contain_text("- train at nine")

    rehearse = page.get_by_role("button", name="Rehearse").first
    rehearse.click()
    expect(page.get_by_role("button", name="Consolidate")).to_be_visible()
    expect(rehearse).to_be_focused()
    page.get_by_role("button", name="Consolidate").click()
    expect(page.locator("#changes")).to_contain_text("train at nine")
    assert path.read_text() == "- base\n\n## Key Facts\n- train at nine\n"

    page.get_by_label("Show tag").fill("late")
    expect(page.locator("#load")).to_contain_text("1 shown")
    page.get_by_role("button", name="Tick").click()
    expect(page.locator(".activation")).to_contain_text("0.10")
    page.get_by_role("button", name="Tick").click()
    expect(page.locator("#departures")).to_contain_text("train at ten")

    page.get_by_label("Session").fill("other")
    expect(page.locator("#load")).to_contain_text("0 of 7")
    expect(page.locator("#prompt")).not_to_contain_text("Active Context")
    page.locator("#buffer-glance").get_by_role("link", name="default", exact=True).click()
    expect(page.locator("#load")).to_contain_text("1 of 7")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#load")).to_contain_text("idle")
    expect_draft(page, "- base\n- draft\n")


def test_the_page_takes_the_first_live_session_and_then_stays_with_it(root, visit):
    make_agent(root)
    page = visit("/agents/ada/")
    other = visit("/agents/ada/?session=first")
    store(other, "train at nine", "high", "")
    expect(page.get_by_label("Session")).to_have_value("first")
    expect(page.locator("#prompt")).to_contain_text("- train at nine")

    other.get_by_label("Session").fill("second")
    store(other, "bus at ten", "high", "")
    expect(page.locator("#to-session")).to_have_text("second")
    expect(page.get_by_label("Session")).to_have_value("first")
    page.reload()
    expect(page.locator("#prompt")).to_contain_text("- bus at ten")


def test_a_sentence_in_an_empty_list_is_not_split_at_its_link(root, visit):
    make_agent(root, text="")
    page = visit("/agents/ada/blame/")
    assert page.locator("p.empty a").evaluate("link => getComputedStyle(link).display") == "inline"


def test_a_newcomer_adds_the_examples_searches_and_sees_a_new_folder_arrive(root, visit):
    page = visit("/", viewport={"width": 390, "height": 800})
    page.get_by_role("button", name="Add example agents").click()
    page.get_by_label("Search").fill("busy")
    expect(page.locator("tbody tr")).to_have_count(1)
    make_agent(root, "busy-bee")
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(page.get_by_label("Search")).to_be_focused()

    for path in ("", "history/", "history/2/", "blame/", "removed/", "template/"):
        page.goto(f"/agents/example-over-budget/{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path


def test_a_selection_outlasts_a_search_and_enter_on_a_box_does_nothing(root, visit):
    for name in ("ada", "bob", "cyd"):
        make_agent(root, name)
    page = visit("/")
    expect(page.locator("#selection")).to_be_hidden()
    page.get_by_label("Select ada").check()
    page.get_by_label("Policy").select_option("frozen")
    page.get_by_label("Select ada").press("Enter")
    page.get_by_label("Search").fill("bob")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("Select bob").check()
    expect(page.locator("#selected")).to_have_text("2 selected: ada, bob")
    page.get_by_label("Search").fill("")
    expect(page.get_by_label("Select ada")).to_be_checked()
    expect(page.locator("tbody")).not_to_contain_text("frozen")

    page.get_by_label("Search").fill("cyd")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("button", name="Set the policy").click()
    expect(page.locator("#toasts")).to_contain_text("Set the policy of 2 agents to frozen")
    page.get_by_label("Select cyd").check()
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#selection")).to_be_hidden()
