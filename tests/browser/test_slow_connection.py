"""What a person types takes effect, however late the scripts and the answers arrive."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser import keys
from tests.browser.actions import answer_dialogs, held_back, open_buffer
from tests.support import make_agent

pytestmark = pytest.mark.slow


@contextmanager
def before_the_scripts(page, path):
    with held_back(page, "**/js/site*.js"):
        page.goto(path, wait_until="commit")
        yield


@pytest.fixture
def page(root, visit):
    make_agent(root, "ada")
    make_agent(root, "bob")
    return visit("/")


def test_a_search_typed_before_the_scripts_arrive_filters_the_list(page):
    with before_the_scripts(page, "/"):
        page.get_by_label("Search").fill("bob")
    expect(page.locator("tbody .name")).to_have_text(["bob"])


def test_a_client_chosen_before_the_scripts_arrive_gets_its_set_up(page):
    with before_the_scripts(page, "/agents/ada/connect/?client=curl"):
        page.get_by_label("Plain Python").check()
    expect(page.locator("#snippet-program")).to_be_visible()


def test_a_session_typed_before_the_scripts_arrive_is_the_one_shown(page):
    with before_the_scripts(page, "/agents/ada/"):
        open_buffer(page)
        page.locator("#session").fill("night")
    expect(page).to_have_url("/agents/ada/?session=night")


def test_a_slow_search_is_not_lost_to_the_lists_own_refresh(page):
    page.clock.install()
    page.reload()
    with held_back(page, "**/?*q=bob*") as wait_for_request:
        page.get_by_label("Search").fill("bob")
        wait_for_request()
        page.clock.run_for(3_000)
        expect(page.locator("#list.htmx-request")).to_have_count(0)
    expect(page.locator("tbody .name")).to_have_text(["bob"])


def test_a_slow_refresh_does_not_undo_a_search(page):
    page.clock.install()
    page.reload()
    with held_back(page, page.url) as wait_for_request:
        wait_for_request()
        page.get_by_label("Search").fill("bob")
        page.clock.run_for(500)
    expect(page.locator("tbody .name")).to_have_text(["bob"])


def test_a_slow_filter_is_not_lost_to_the_answer_of_an_earlier_store(page):
    page.goto("/agents/ada/?session=default")
    page.route("**/pulse/*", lambda route: route.fulfill(status=204))  # so that no poll refreshes the buffer
    page.get_by_label("New item").fill("call the bank")
    with held_back(page, "**/buffer/?*tag=other*") as wait_for_filter:
        with held_back(page, "**/buffer/store/") as wait_for_store:
            page.keyboard.press("Enter")
            wait_for_store()
            page.get_by_label("Show tag").fill("other")
            wait_for_filter()
        expect(page.locator("#buffer-state")).to_contain_text("call the bank")
    expect(page.locator("#buffer-state")).to_contain_text("Hidden by the filter")


def test_a_line_begun_before_the_editor_arrives_is_a_draft_and_the_typing_goes_on(root, page):
    with before_the_scripts(page, "/agents/ada/"):
        page.locator("#content").press("ControlOrMeta+Home")
        page.keyboard.type("- ear\n")
        page.keyboard.press("ArrowLeft")
    expect(page.locator("#draft-state")).to_have_text("Unsaved changes")
    page.keyboard.type("ly")
    keys.save_all(page)
    assert (root / "ada" / "working-memory.md").read_text() == "- early\n- base\n"


def test_undo_brings_back_the_draft_that_typing_before_the_editor_arrived_displaced(page):
    answer_dialogs(page, accept=True)
    page.goto("/agents/ada/")
    keys.append(page, "- kept")
    with before_the_scripts(page, "/agents/ada/"):
        page.locator("#content").fill("- early\n")
    expect(page.locator("#toasts")).to_contain_text("Undo brings back your earlier draft")
    keys.expect_text(page, "- early\n")
    keys.undo(page)
    keys.expect_text(page, "- base\n- kept")
