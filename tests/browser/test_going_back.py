from playwright.sync_api import expect

from memory import Agent
from tests.support import make_agent, run


def test_back_does_not_show_a_user_who_has_been_erased_since(root, visit):
    make_agent(root)
    Agent.open("ada", user="ann@example.com").call_tool(
        {"name": "edit_working_memory", "input": {"append": "- x"}}
    )
    page = visit("/agents/ada/users/")
    expect(page.locator("#users")).to_contain_text("ann@example.com")
    page.get_by_role("link", name="Settings").click()
    page.wait_for_url("**/settings/")
    run("user", "erase", "ada", "ann@example.com")
    page.go_back()
    expect(page.locator("#users")).to_contain_text("This agent has no users")
