import pytest
from playwright.sync_api import expect

from tests.browser.keys import append, expect_text, press, reload, save_all
from tests.support import make_agent, run

pytestmark = pytest.mark.slow

OF_A_FAILED_REQUEST = ("ERR_FAILED", "htmx:sendError", "htmx:afterRequest")


@pytest.fixture
def path(root):
    return make_agent(root)


@pytest.fixture
def page(path, visit, console):
    """An editor with a new line in it. It learns nothing by polling, so that only a save can tell it."""
    page = visit("/agents/ada/")
    page.route("**/pulse/*", lambda route: route.abort())
    append(page, "- first")
    yield page
    page.close()
    console[:] = [error for error in console if not any(sign in error for sign in OF_A_FAILED_REQUEST)]


def save_unanswered(page, *, arrives):
    def lose(route):
        if arrives:
            route.fetch()
        route.abort()

    page.route(page.url, lose, times=1)
    with page.expect_event("requestfailed", lambda request: request.url == page.url):
        press(page, "ControlOrMeta+s")
    expect(page.locator("#editor.htmx-request")).to_have_count(0)


@pytest.mark.parametrize("theirs", ["", "- theirs\n"], ids=["alone", "with another writer"])
@pytest.mark.parametrize("arrives", [True, False], ids=["arrived", "did not arrive"])
def test_typing_on_after_a_lost_answer_saves_the_later_form_of_the_line(path, page, arrives, theirs):
    save_unanswered(page, arrives=arrives)
    path.write_text(theirs + path.read_text())
    page.keyboard.type(" thought")
    save_all(page)
    assert path.read_text() == f"{theirs}- base\n- first thought"


def test_a_merged_save_is_recognised_through_a_second_lost_one_and_a_reload(path, page):
    path.write_text("- theirs\n- base\n")
    save_unanswered(page, arrives=True)
    page.keyboard.type(" second")
    save_unanswered(page, arrives=False)
    reload(page)
    append(page, " third")
    save_all(page)
    assert path.read_text() == "- theirs\n- base\n- first second third"


def test_the_page_finds_out_by_itself_that_the_save_arrived(page):
    save_unanswered(page, arrives=True)
    page.unroute("**/pulse/*")
    expect(page.locator("#toasts")).to_contain_text("did arrive")
    expect(page.locator("#draft-state")).to_be_empty()


def test_a_line_deleted_after_a_lost_answer_stays_deleted(path, page):
    save_unanswered(page, arrives=True)
    press(page, "Shift+Home", "Backspace")
    page.unroute("**/pulse/*")
    save_all(page)
    assert path.read_text() == "- base\n"


def test_a_proposal_whose_answer_was_lost_gets_the_later_form_of_the_line(page):
    run("policy", "ada", "review")
    save_unanswered(page, arrives=True)
    page.keyboard.type(" thought")
    save_all(page)
    expect_text(page, "- base\n")
    page.get_by_role("link", name="Your proposal").click()
    expect(page.locator(".added:visible")).to_have_count(1)
    expect(page.locator(".added:visible")).to_contain_text("- first thought")
