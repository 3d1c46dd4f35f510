from contextlib import contextmanager

import pytest
from playwright.sync_api import expect


def type_at_end(page, text):
    page.locator(".ace_content").click()
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.insert_text(text)


def retype(page, text):
    page.locator(".ace_content").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(text)


def save(page):
    with page.expect_response(
        lambda response: response.request.method == "POST" and response.url == page.url
    ):
        page.keyboard.press("ControlOrMeta+s")


def open_buffer(page):
    page.get_by_text("The buffer is empty").click()


def raise_limit(page):
    page.get_by_role("link", name="Change the limit").click()
    page.get_by_role("button", name="Raise the limit to").click()


def answer_dialogs(page, accept):
    """Accept or dismiss every dialog from now on. Returns the list in which they are collected."""
    dialogs = []

    def answer(dialog):
        dialogs.append(dialog)
        if accept:
            dialog.accept()
        else:
            dialog.dismiss()

    page.on("dialog", answer)
    return dialogs


def expect_draft(page, text):
    expect(page.locator("#content")).to_have_value(text)


@contextmanager
def held_back(page, address):
    """Delay the first request for `address` until the block ends. Yields a function that waits for it."""
    held = []
    page.route(address, lambda route: held.append(route), times=1)

    def wait_for_request():
        for _ in range(1500):
            if held:
                return
            page.wait_for_timeout(10)  # lets Playwright call the handler
        pytest.fail(f"The page did not ask for {address}.")

    yield wait_for_request
    wait_for_request()
    held[0].continue_()
