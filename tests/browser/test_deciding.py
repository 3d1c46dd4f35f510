"""No button loses what was entered beside it, and Enter does what the highlighted button says."""

import json

import pytest
from playwright.sync_api import expect

from memory import Agent
from tests import doors
from tests.browser.actions import answer_dialogs, save, type_at_end
from tests.doors import output
from tests.support import make_agent, run

pytestmark = pytest.mark.slow


@pytest.fixture
def path(root, server):
    path = make_agent(root, text="- Port: 8000\n- stays\n")
    run("policy", "ada", "review")
    return path


@pytest.fixture
def agent(path, server):
    return Agent.connect(server.url, doors.new_token())


def propose(agent, **edit):
    """Returns the address of the proposal's page."""
    return f"/agents/ada/proposals/{output(agent.call_tool, 'edit_working_memory', **edit)['proposal_id']}/"


def edit(page, old, new):
    page.get_by_text("Edit the text").click()
    box = page.get_by_label("The proposed memory")
    box.fill(box.input_value().replace(old, new))


def test_a_tick_an_edit_and_a_reason_outlast_comments_and_are_approved_together(path, agent, visit):
    page = visit(propose(agent, append="- likes tee\n- is tall\n- owns a yacht"))
    page.locator("tr", has_text="yacht").get_by_label("Reject").check()
    edit(page, "tee", "tea")
    page.get_by_label("Reason").fill("No yacht")
    page.get_by_label("A new comment").fill("Is this so?")
    expect(page.locator("button.primary")).to_have_text("Comment")
    page.keyboard.press("Enter")
    page.get_by_label("Your reply").fill("Mostly")
    page.get_by_role("button", name="Resolve").click()
    expect(page.locator("#toasts")).to_contain_text("Posted your reply. Resolved the thread.")
    expect(page.locator("button.primary")).to_contain_text("Approve")
    page.get_by_label("Reason").press("Enter")

    outcome = "No yacht. “- owns a yacht” was not added. owner reworded “- likes tee” as “- likes tea”."
    expect(page.locator("#toasts")).to_contain_text(outcome)
    assert outcome in agent.begin_turn("Hello").text
    assert path.read_text() == "- Port: 8000\n- stays\n- likes tea\n- is tall\n"


def test_both_and_an_edit_are_approved_together(path, agent, visit):
    address = propose(agent, old="8000", new="8002")
    path.write_text("- Port: 8001\n- stays\n")
    page = visit(address)
    page.get_by_role("radio", name="Both").check()
    edit(page, "stays", "stays for good")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#toasts")).to_contain_text("Approved")
    assert path.read_text() == "- Port: 8001\n- Port: 8002\n- stays for good\n"


def test_a_reason_alone_highlights_reject_and_enter_rejects(path, agent, visit):
    propose(agent, append="- new")
    page = visit("/inbox/")
    expect(page.locator(".entry button.primary")).to_contain_text("Approve")
    page.get_by_label("Reason").fill("Not so")
    expect(page.locator(".entry button.primary")).to_have_text("Reject", use_inner_text=True)
    page.keyboard.press("Enter")
    expect(page.locator("#toasts")).to_contain_text("Rejected")
    assert "new" not in path.read_text()


def test_without_scripts_enter_decides_nothing(agent, visit):
    page = visit(propose(agent, append="- new"), java_script_enabled=False)
    page.get_by_label("Reason").fill("Not so")
    page.get_by_label("A new comment").fill("Is this so?")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Comment").click()
    expect(page.locator("#toasts")).to_contain_text("Posted your comment")
    assert output(agent.call_tool, "read_working_memory")["proposals"][0]["status"] == "pending"


def test_a_later_pin_is_named_and_is_no_side_to_choose(path, agent, visit):
    propose(agent, old="8000", new="8002")
    path.write_text("- Port: 8000 <!-- pinned -->\n- stays\n")
    page = visit("/inbox/")
    page.get_by_role("link", name="Open it to decide").click()
    expect(page.locator("main")).to_contain_text("“Port: 8000” is pinned, so the proposal cannot change it.")
    expect(page.get_by_role("radio")).to_have_count(0)


def test_a_reason_typed_for_one_proposal_outlasts_a_decision_on_another(agent, visit):
    propose(agent, append="- first")
    propose(agent.for_session("other"), append="- second")
    page = visit("/inbox/")
    page.locator(".entry", has_text="second").get_by_label("Reason").fill("Not so")
    page.locator(".entry", has_text="first").get_by_label("Reason").fill("No")
    page.keyboard.press("Enter")
    expect(page.locator(".entry")).to_have_count(1)
    expect(page.get_by_label("Reason")).to_have_value("Not so")


def test_saving_one_setting_keeps_what_was_entered_for_another_and_says_so(root, visit):
    make_agent(root)
    page = visit("/agents/ada/settings/")
    page.locator("[name=limit]").fill("1234")
    page.get_by_role("radio", name="Review:").check()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#toasts")).to_contain_text("is kept, and not sent yet")
    expect(page.locator("[name=limit]")).to_have_value("1234")
    page.reload()
    expect(page.locator("[name=limit]")).not_to_have_value("1234")


def test_using_the_default_template_asks_and_can_be_undone(root, visit):
    config = make_agent(root, config={"workingMemoryTemplate": "## Tasks\n"}).with_name("agent.config.json")
    page = visit("/agents/ada/template/")
    dialogs = answer_dialogs(page, accept=True)
    page.get_by_role("button", name="Use the default").click()
    expect(page.locator("#toasts")).to_contain_text("The default template applies")
    assert len(dialogs) == 1
    assert json.loads(config.read_text()) == {}
    page.get_by_role("button", name="Save template").click()
    expect(page.locator("#toasts")).to_contain_text("Saved the template")
    assert json.loads(config.read_text()) == {"workingMemoryTemplate": "## Tasks\n"}


def test_four_quick_clicks_on_tick_are_four_ticks(root, visit, server):
    make_agent(root)
    buffer = Agent.connect(server.url, doors.new_token()).buffer
    buffer.store_item("an order", priority="critical")
    page = visit("/agents/ada/")
    tick = page.locator("#tick")
    tick.evaluate("(button) => [1, 2, 3, 4].forEach(() => button.click())")
    expect(page.locator("#buffer .activation").first).to_contain_text("0.4")
    assert buffer.retrieve_by_type("episodic")["items"][0]["age_ticks"] == 4


def test_an_open_editor_stops_saying_that_a_rejected_proposal_waits(path, visit):
    editor = visit("/agents/ada/")
    type_at_end(editor, "- new")
    save(editor)
    expect(editor.locator("#own-proposal")).to_be_visible()
    inbox = visit("/inbox/")
    inbox.get_by_label("Reason").fill("Not so")
    inbox.keyboard.press("Enter")
    expect(editor.locator("main")).not_to_contain_text("waits for review")


@pytest.mark.parametrize("address", ["/inbox/", "/agents/ada/review/"])
def test_cancelling_a_reverts_resolver_keeps_the_reason_and_moves_the_ticks_with_their_lines(
    root, visit, console, address
):
    path = make_agent(root, text="- Port: 1000\n- stays\n")
    page = visit("/")
    path.write_text("- Port: 2000\n- stays\n- good\n- bad\n")
    page.goto(address)
    page.locator("tr", has_text="2000").get_by_label("Revert").check()
    page.locator("tr", has_text="bad").get_by_label("Revert").check()
    page.get_by_label("Reason for reverting").fill("Not so")
    path.write_text("- top\n- Port: 3000\n- stays\n- good\n- bad\n")
    page.get_by_role("button", name="Revert these").click()
    expect(page.get_by_role("button", name="Revert with these choices")).to_be_visible()
    page.get_by_role("link", name="Cancel").click()

    expect(page.locator("tr:has(:checked) .text")).to_have_text(["- bad"])
    expect(page.get_by_label("Reason for reverting")).to_have_value("Not so")
    page.get_by_role("button", name="Revert these").click()
    expect(page.locator("#toasts")).to_contain_text("Reverted 1 change")
    assert path.read_text() == "- top\n- Port: 3000\n- stays\n- good\n"
    console[:] = [message for message in console if "status of 409" not in message]


def test_back_to_a_proposal_after_a_comment_does_not_ask_to_send_the_form_again(agent, visit):
    address = propose(agent, append="- good\n- bad")
    page = visit(address)
    page.locator("tr", has_text="bad").get_by_label("Reject").check()
    page.get_by_label("A new comment").fill("Is this so?")
    page.get_by_role("button", name="Comment").click()
    expect(page.locator("#toasts")).to_contain_text("Posted your comment")
    page.get_by_role("link", name="History").click()
    page.wait_for_url("**/history/")
    response = page.go_back()
    assert response.request.method == "GET"
    assert page.url.endswith(address)
    expect(page.get_by_text("Is this so?")).to_have_count(1)


def test_the_hints_in_the_reason_boxes_fit_on_a_phone(path, agent, visit):
    propose(agent, append="- new")
    path.write_text("- Port: 8000\n- stays\n- outside\n")
    page = visit("/inbox/", viewport={"width": 390, "height": 800})
    boxes = page.locator("[name=reason]")
    expect(boxes).to_have_count(2)
    for box in boxes.all():
        box.fill(box.get_attribute("placeholder"))
        assert box.evaluate("(box) => box.scrollWidth <= box.clientWidth")
