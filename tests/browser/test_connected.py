import pytest
from playwright.sync_api import expect

from tests import doors
from tests.doors import output
from tests.support import make_agent

pytestmark = pytest.mark.slow


def test_an_mcp_call_updates_the_buffer_the_pairs_and_the_preview(root, visit, server):
    make_agent(root)
    connect = visit("/agents/ada/connect/")
    expect(connect.locator("#sessions")).to_contain_text("Waiting for the first call")
    connect.get_by_label("Plain TypeScript").check()
    expect(connect.locator("#snippet-token")).to_contain_text("YOUR_TOKEN")
    connect.get_by_label("Add the buffer's tools").check()
    expect(connect.locator("#about-client")).to_contain_text("Each turn ticks the buffer")
    connect.get_by_role("button", name="Create token").click()
    expect(connect.locator("#snippet-token")).to_contain_text(connect.locator("#secret").inner_text())
    connect.get_by_label("Plain TypeScript").press("ArrowRight")
    expect(connect.locator("#snippet-turn")).to_contain_text(connect.locator("#secret").inner_text())
    expect(connect.locator("#snippet-toolset")).to_contain_text("/toolsets")
    expect(connect.get_by_label("Add the buffer's tools")).to_be_checked()
    expect(connect.get_by_label("curl")).to_be_focused()
    expect(connect.locator("#snippet-program")).to_have_count(0)
    page = visit("/agents/ada/?session=s1")
    with doors.mcp_http(f"{server.url}/mcp?session=s1", connect.locator("#secret").inner_text()) as mcp:
        for content in ("train at nine", "train at ten"):
            output(mcp, "store_item", content=content, tags=["trip"])
    expect(page.locator("#load")).to_contain_text("2 of 8")
    expect(page.locator("#interference")).to_contain_text("tagged trip")
    expect(page.locator("#prompt")).to_contain_text("- train at ten")
    expect(connect.locator("#sessions")).to_contain_text("Connected")
    expect(connect.get_by_text("Never read its memory")).to_be_visible()

    connect.once("dialog", lambda dialog: dialog.accept())
    connect.get_by_role("button", name="Revoke").click()
    expect(connect.locator(".badge", has_text="revoked")).to_be_visible()
    connect.get_by_role("link", name="API reference").click()
    expect(connect.get_by_text("/api/v1/agents/{id}/tools")).to_be_visible()


def test_the_scripted_conversation_updates_memory_buffer_and_prompt(root, visit):
    page = visit("/")
    page.get_by_role("button", name="Add example agents").click()
    page.get_by_role("link", name="Coding assistant").click()
    page.wait_for_url("**/agents/*/")  # until it has loaded, since the button needs htmx
    page.get_by_role("button", name="Play the script").click()
    expect(page.locator("#interference")).to_contain_text("demo-day")
    expect(page.locator("#script")).to_contain_text("Scripted, 9 of 9", timeout=40_000)
    expect(page.locator("#memory-section")).to_contain_text("The demo is on Friday")
    page.get_by_role("link", name="Why did it forget?").click()
    expect(page.get_by_role("searchbox", name="Why did it forget?")).to_be_focused()
    page.keyboard.type("24-hour")
    page.keyboard.press("Enter")
    expect(page.locator(".answers")).to_contain_text("In the prompt")
    expect(page.locator(".log")).to_contain_text("consolidate_item: saved")


def test_the_api_reference_loads_from_this_server_alone(visit):
    expect(visit("/api/v1/docs").get_by_text("/api/v1/agents/{id}/tools")).to_be_visible()
