import pytest
from playwright.sync_api import expect

from tests.browser.actions import open_buffer, raise_limit
from tests.browser.keys import append, expect_text, save_all
from tests.runtimes import wunderland_project
from tests.support import bullets, make_agent, run

pytestmark = pytest.mark.slow


@pytest.fixture
def over_budget(root, visit):
    """A page on which a memory has just been saved over its limit."""
    make_agent(root, text=f"<!-- a hint -->\n{bullets(3)}{bullets(70)}")
    page = visit("/agents/ada/")
    append(page, "- x")
    save_all(page)
    expect(page.locator("#workspace")).to_contain_text("left out")
    expect(page.locator("#dropped")).to_contain_text("- x")  # the preview follows the editor after a pause
    return page


def expect_no_word_of_a_cut(page):
    expect(page.locator("#meter")).to_contain_text("Fits")
    expect(page.locator("#workspace")).not_to_contain_text("over its limit")


def test_nothing_tells_of_a_cut_once_a_limit_that_fits_is_saved(over_budget):
    raise_limit(over_budget)
    expect_no_word_of_a_cut(over_budget)


def test_nothing_tells_of_a_cut_once_the_budget_is_raised_on_disk(root, over_budget):
    make_agent(root, text=None, config={"memory": {"retrievalBudgetTokens": 90_000}})
    expect_no_word_of_a_cut(over_budget)


def test_nothing_tells_of_a_cut_once_the_file_is_shortened(root, over_budget):
    make_agent(root, text="- short\n")
    expect_no_word_of_a_cut(over_budget)


def test_an_item_is_in_memory_only_while_its_line_is(root, visit):
    path = make_agent(root)
    page = visit("/agents/ada/")
    open_buffer(page)
    page.get_by_label("New item").fill("train at nine")
    page.get_by_label("Its priority").select_option("critical")
    page.get_by_role("button", name="Store").click()
    page.get_by_role("button", name="Consolidate").click()
    expect(page.locator("#buffer")).to_contain_text("In memory")
    path.write_text("- base\n")
    expect(page.locator("#buffer")).not_to_contain_text("In memory")
    page.get_by_role("button", name="Consolidate").click()
    expect_text(page, "- base\n\n## Key Facts\n- train at nine\n")


@pytest.mark.parametrize("scripts", [True, False], ids=["with JavaScript", "without"])
def test_a_limit_replaces_another_setting_only_once_that_is_confirmed(home, visit, console, scripts):
    config = (
        wunderland_project(home, {"memory": False, "workingMemoryTemplate": bullets(60)})
        / "agent.config.json"
    )
    before = config.read_text()
    run("add", config.parent)
    page = visit("/agents/chat-shop/", java_script_enabled=scripts)
    raise_limit(page)
    expect(page.locator("#question")).to_contain_text("memory is false")
    page.get_by_role("link", name="Cancel").click()
    expect(page.get_by_role("button", name="Replace that value")).to_have_count(0)
    assert config.read_text() == before

    raise_limit(page)
    page.get_by_role("button", name="Replace that value").click()
    expect(page.locator("#show-cut")).to_have_count(0)
    expect(page.locator("#meter")).not_to_contain_text("of 200 tokens")
    expect(page.get_by_role("button", name="Replace that value")).to_have_count(0)
    console[:] = [error for error in console if "409" not in error]


@pytest.mark.parametrize("button", ["Add 1 section", "Reset, and remove", "Use the default"])
def test_a_template_being_typed_outlasts_the_pages_other_buttons(root, visit, button):
    make_agent(root, config={"workingMemoryTemplate": "## Tasks\n"})
    page = visit("/agents/ada/template/", java_script_enabled=False)
    page.get_by_role("textbox", name="Template").press("ControlOrMeta+End")
    page.keyboard.type("## Typed\n")
    page.get_by_role("button", name=button).click()
    expect(page.locator("main")).to_contain_text("not saved yet")
    expect(page.get_by_role("textbox", name="Template")).to_have_value("## Tasks\n## Typed\n")
    page.get_by_role("button", name="Save template").click()
    expect(page.locator("#toasts")).to_contain_text("Saved the template")
