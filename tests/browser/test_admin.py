"""The list and People show a control only once it is of use."""

import pytest
from playwright.sync_api import expect

from tests.support import make_agent

pytestmark = pytest.mark.slow


def test_searching_sorting_and_shared_memories_appear_with_the_second_agent(root, visit):
    make_agent(root, "ada")
    page = visit("/")
    controls = [
        page.get_by_label("Search"),
        page.get_by_label("Sort by"),
        page.get_by_role("link", name="New shared memory"),
    ]
    for control in controls:
        expect(control).to_be_hidden()
    make_agent(root, "bob")
    for control in controls:
        expect(control).to_be_visible()
    page.get_by_label("Select ada").check()
    expect(page.locator("#selection label")).to_contain_text("Policy")


def test_a_roles_agents_are_one_menu_with_only_the_field_that_the_choice_needs(root, visit):
    make_agent(root, "ada")
    page = visit("/people/")
    label = page.get_by_label("The label")
    agent = page.get_by_label("The agent's id")
    expect(label).to_be_hidden()
    expect(agent).to_be_hidden()
    page.get_by_label("The teammate's name").fill("mate")
    page.get_by_label("Their role").select_option("editor")
    page.get_by_label("On which agents").select_option("label")
    label.fill("support")
    page.get_by_label("On which agents").select_option("agent")
    expect(label).to_be_hidden()
    agent.fill("ada")
    page.get_by_role("button", name="Make an invitation link").click()
    row = page.get_by_role("row").filter(has_text="mate")
    expect(row).to_contain_text("editor of ada")
    tops = {round(button.bounding_box()["y"]) for button in row.get_by_role("button").all()}
    assert len(tops) == 1
