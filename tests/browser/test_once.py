from playwright.sync_api import expect

from tests.browser.actions import open_buffer
from tests.support import make_agent


def test_a_double_click_or_a_reload_does_the_work_once_with_and_without_scripts(root, visit):
    make_agent(root)
    page = visit("/agents/ada/")
    open_buffer(page)
    for count in (1, 2):  # the same words again are another item
        page.get_by_label("New item").fill("train at nine")
        page.get_by_role("button", name="Store").dblclick()
        expect(page.get_by_label("New item")).to_have_value("")
        expect(page.get_by_role("button", name="Rehearse")).to_have_count(count)

    page = visit("/tokens/", java_script_enabled=False)
    page.get_by_role("button", name="Create token").dblclick()
    expect(page.locator("#secret")).to_contain_text("wm_")
    page.reload()
    page.goto("/tokens/")
    expect(page.get_by_role("button", name="Revoke")).to_have_count(1)
