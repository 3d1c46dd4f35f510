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


def expect_draft(page, text):
    expect(page.locator("#content")).to_have_value(text)
