"""Typing key by key, as a person does, so that the editor's own handling of each key takes part."""

from playwright.sync_api import expect


def go_to(page, *keys):
    page.locator(".ace_content").click()
    page.keyboard.press("ControlOrMeta+Home")
    press(page, *keys)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def append(page, text):
    go_to(page, "ControlOrMeta+End")
    page.keyboard.type(text)


def undo(page, times=1):
    press(page, *["ControlOrMeta+z"] * times)


def redo(page, times=1):
    press(page, *["ControlOrMeta+Shift+z"] * times)


def expect_text(page, text):
    expect(page.locator("#content")).to_have_value(text)


def save_all(page):
    """Save, and wait until nothing is unsaved."""
    expect(page.locator("#draft-state")).to_contain_text("Unsaved")
    press(page, "ControlOrMeta+s")
    expect(page.locator("#draft-state")).to_be_empty()


def change_on_disk(page, path, text):
    """Write the file under an open draft, and wait until the page knows."""
    path.write_text(text)
    expect(page.locator("#draft-state")).to_contain_text("the file has changed too")


def reload(page):
    page.once("dialog", lambda dialog: dialog.accept())
    page.reload()
