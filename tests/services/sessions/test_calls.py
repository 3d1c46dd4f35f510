"""An update is merged against the text that its caller last saw, in the library and in the services alike."""

import pytest

from tests.callers import LONG
from tests.doors import output
from tests.support import bullets, facts, make_agent

pytestmark = pytest.mark.django_db


def test_after_a_read_the_base_is_the_text_it_was_given(root, caller):
    path = make_agent(root)
    a = caller("a")
    b = caller("b")
    a.read()
    b.read()
    assert a.update("- base\n- apples\n")["status"] == "saved"
    assert b.update("- base\n- pears\n")["status"] == "merged"
    assert path.read_text() == "- base\n- apples\n- pears\n"


def test_after_a_conflict_the_base_is_the_text_in_the_answer(root, caller):
    path = make_agent(root, text="- Plan: basic\n")
    agent = caller()
    agent.read()
    path.write_text("- Plan: pro\n")
    answer = agent.call_tool({"name": "update_working_memory", "input": {"content": "- Plan: team\n"}})
    error = answer["error"]
    assert error["code"] == "conflict"
    assert error["content"] == "- Plan: pro\n"
    assert path.read_text() == "- Plan: pro\n"
    assert agent.update("- Plan: team\n")["status"] == "saved"


def test_after_an_update_the_base_is_what_it_sent_and_not_the_merged_result(root, caller):
    path = make_agent(root)
    agent = caller()
    agent.read()
    path.write_text("- theirs\n- base\n")
    agent.update("- base\n- one\n")
    agent.update("- base\n")
    assert path.read_text() == "- theirs\n- base\n"


def test_after_an_edit_the_base_has_only_that_edit(root, caller):
    path = make_agent(root)
    agent = caller()
    agent.read()
    path.write_text("- theirs\n- base\n")
    agent.append("- mine")
    agent.update("## Moved\n- mine\n")
    assert facts(path.read_text()) == {"theirs", "Moved > mine"}


def test_an_update_after_a_cut_prompt_keeps_the_lines_that_were_not_shown_and_says_so(root, caller):
    path = make_agent(root, text=LONG)
    agent = caller()
    answer = agent.update(agent.shown().replace("- fact number 1 is worth keeping\n", ""))
    assert path.read_text() == LONG.replace("- fact number 1 is worth keeping\n", "")
    assert "To remove a line, call edit_working_memory" in answer["notes"][0]
    agent.read()
    agent.update("- all new\n")
    assert path.read_text() == "- all new\n"


def test_a_cut_prompt_adds_to_what_the_caller_had_already_seen(root, caller):
    path = make_agent(root, text=LONG)
    agent = caller()
    agent.read()
    path.write_text(LONG + "- newer\n")
    agent.build_prompt()
    agent.update(LONG.replace("- hidden\n", ""))
    assert path.read_text() == LONG.replace("- hidden\n", "- newer\n")


def test_an_update_that_could_come_from_the_cut_prompt_alone_keeps_what_that_hid(root, caller):
    path = make_agent(root, text=LONG)
    agent = caller()
    agent.read()
    shown = agent.shown()
    agent.update("## Key Facts\n")
    hidden = [line for line in LONG.splitlines() if line.startswith("- ") and f"{line}\n" not in shown]
    assert facts(path.read_text()) == {*(f"Facts > {line[2:]}" for line in hidden[:-1]), "Key Facts > hidden"}


def test_a_line_deleted_below_the_cut_is_not_brought_back_from_an_old_read(root, caller):
    path = make_agent(root, text=LONG)
    agent = caller()
    agent.read()
    path.write_text(LONG.replace("- hidden\n", ""))
    agent.build_prompt()
    agent.update(LONG)
    assert "- hidden" not in path.read_text()


def test_base_version_wins_over_what_the_caller_has_seen(root, caller):
    path = make_agent(root)
    agent = caller()
    version = agent.read()["version"]
    path.write_text("- base\n- theirs\n")
    agent.read()
    agent.update("- base\n- mine\n", base_version=version)
    assert path.read_text() == "- base\n- theirs\n- mine\n"


@pytest.mark.parametrize(
    "text", [LONG, f"```\n{bullets(40)}```\n", "## Notes\n" + "word " * 900 + "\n"], ids=range(3)
)
def test_sending_the_prompts_whole_section_back_changes_nothing(root, caller, text):
    path = make_agent(root, text=text)
    agent = caller()
    assert agent.update(agent.build_prompt().persistent.text)["status"] == "unchanged"
    assert path.read_text() == text


def test_an_update_over_the_share_is_stored_whole_with_a_note(root, caller):
    path = make_agent(root)
    text = bullets(400)[:12_000]
    answer = caller().rewrite(text)
    assert path.read_text() == text
    assert answer["truncated"] is True
    assert answer["headroom"] < 0
    assert "over its limit" in answer["notes"][-1]


def test_a_retried_append_is_stored_once(root, caller):
    path = make_agent(root)
    for _ in range(2):
        output(caller().call_tool, "edit_working_memory", append="- p\n- q", section="A")
    assert path.read_text() == "- base\n\n## A\n- p\n- q\n"
