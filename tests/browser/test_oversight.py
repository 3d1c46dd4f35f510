"""The pages that speak for all that feeds a prompt."""

import pytest
from playwright.sync_api import expect

from memory import Agent
from tests.support import bullets, make_agent

pytestmark = pytest.mark.slow

KEY = "Tulip-88-Garden"


def test_overview_leads_to_the_user_whose_prompt_is_cut_and_a_search_finds_users(root, visit):
    make_agent(root, config={"workingMemoryTokens": 200})
    for name, lines in (("Zoë", 40), ("ann", 1), ("ann ", 1)):
        call = {"name": "edit_working_memory", "input": {"append": bullets(lines)}}
        Agent.open("ada", user=name).call_tool(call)
    page = visit("/overview/")
    page.get_by_role("link", name="1 Over the limit").click()
    expect(page.locator("tbody tr")).to_contain_text("3 users, 3 unreviewed")
    page.get_by_role("link", name="Over its limit for 1 user").click()
    page.get_by_label("Find a user").fill("zoe")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody tr")).to_contain_text("lines are left out")
    page.get_by_label("Find a user").fill("ann")
    expect(page.locator("tbody .name")).to_have_text(["ann", "ann␣"])


def test_a_purge_names_what_remains_and_afterwards_nothing_is_called_never_stored(root, visit):
    notes = make_agent(root, text=f"- Wifi: {KEY}\n").with_name("notes.md")
    notes.write_text(KEY)
    page = visit("/purge/")
    page.get_by_label("The text to purge").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("notes.md, which a purge does not change")
    page.get_by_role("button", name="Purge this text").click()
    expect(page.locator(".findings .badge")).to_have_text("Incomplete")
    page.goto(f"/agents/ada/activity/?q={KEY}")
    expect(page.locator(".answers .badge")).to_have_text("Not on record")
    expect(page.locator(".answers")).to_contain_text("Whatever an admin has purged")
