"""What a caller has seen, in the library and through the database alike."""

from dataclasses import dataclass
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory import Agent
from memory.core.merge.three_way import merged_text
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import cut
from memory.core.tools import seen, table
from memory.services.access import as_itself
from memory.services.agents import fleet, history
from memory.services.index import scanning
from memory.services.sessions import activity, calling, explain
from memory.services.writes import writing
from tests.doors import output
from tests.support import bullets, make_agent, open_agent, owner

pytestmark = pytest.mark.django_db

LONG = f"## Facts\n{bullets(40)}\n## Key Facts\n- hidden\n"


@dataclass
class Caller:
    call_tool: Any
    build_prompt: Any

    def read(self):
        return output(self.call_tool, "read_working_memory")

    def update(self, content, **more):
        return output(self.call_tool, "update_working_memory", content=content, **more)

    def shown(self):
        """The memory in its prompt, as a model would copy it."""
        return "".join(self.build_prompt().persistent.text.splitlines(keepends=True)[1:-1])


def live(session="default", name="ada"):
    def agent():
        return as_itself(open_agent(name))

    return Caller(
        lambda call: table.answer(lambda: calling.call_tool(agent(), session, calling.COMMAND, call)),
        lambda budget=None: calling.serve_prompt(agent(), session, calling.COMMAND, budget),
    )


def local(_session=""):
    agent = Agent.open("ada")
    return Caller(agent.call_tool, agent.build_prompt)


@pytest.fixture(params=[local, live])
def caller(request):
    return request.param


def test_l1_after_a_read_the_base_is_the_text_it_was_given(root, caller):
    path = make_agent(root)
    a, b = caller("a"), caller("b")
    a.read(), b.read()
    assert [a.update("- base\n- apples\n")["status"], b.update("- base\n- pears\n")["status"]] == [
        "saved",
        "merged",
    ]
    assert path.read_text() == "- base\n- apples\n- pears\n"


def test_after_a_conflict_the_base_is_the_text_in_the_answer(root, caller):
    path = make_agent(root, text="- Plan: basic\n")
    agent = caller()
    agent.read()
    path.write_text("- Plan: pro\n")
    error = agent.call_tool({"name": "update_working_memory", "input": {"content": "- Plan: team\n"}})[
        "error"
    ]
    assert (error["code"], error["content"], path.read_text()) == (
        "conflict",
        "- Plan: pro\n",
        "- Plan: pro\n",
    )
    assert agent.update("- Plan: team\n")["status"] == "saved"


def test_after_an_update_the_base_is_what_it_sent_and_not_the_merged_result(root, caller):
    path = make_agent(root)
    agent = caller()
    agent.read()
    path.write_text("- theirs\n- base\n")
    agent.update("- base\n- one\n"), agent.update("- base\n")
    assert path.read_text() == "- theirs\n- base\n"


def test_after_an_edit_the_base_has_only_that_edit(root, caller):
    path = make_agent(root)
    agent = caller()
    agent.read()
    path.write_text("- theirs\n- base\n")
    output(agent.call_tool, "edit_working_memory", append="- mine")
    agent.update("- base\n")
    assert path.read_text() == "- theirs\n- base\n"


def test_after_a_cut_prompt_it_keeps_what_it_was_never_shown_and_is_told(root, caller):
    path = make_agent(root, text=LONG)
    agent = caller()
    answer = agent.update(agent.shown().replace("- fact number 1 is worth keeping\n", ""))
    assert path.read_text() == LONG.replace("- fact number 1 is worth keeping\n", "")
    assert "that you have not seen. Call read_working_memory" in answer["notes"][0]
    agent.read(), agent.update("- all new\n")
    assert path.read_text() == "- all new\n"


def test_a_cut_prompt_adds_to_what_it_had_already_seen(root, caller):
    path = make_agent(root, text=LONG)
    agent = caller()
    agent.read()
    path.write_text(LONG + "- newer\n")
    agent.build_prompt(), agent.update("## Key Facts\n")
    assert path.read_text() == "## Key Facts\n- newer\n"


def test_a_line_deleted_below_the_cut_is_not_brought_back_from_an_old_read(root, caller):
    path = make_agent(root, text=LONG)
    agent = caller()
    agent.read()
    path.write_text(LONG.replace("- hidden\n", ""))
    agent.build_prompt(), agent.update(LONG)
    assert "- hidden" not in path.read_text()


def test_having_seen_nothing_it_replaces_the_file(root, caller):
    path = make_agent(root, text=LONG)
    assert caller().update("- all new\n")["lines_removed"] == 43
    assert path.read_text() == "- all new\n"


def test_base_version_wins_over_what_it_has_seen(root, caller):
    path = make_agent(root)
    agent = caller()
    version = agent.read()["version"]
    path.write_text("- base\n- theirs\n")
    agent.read(), agent.update("- base\n- mine\n", base_version=version)
    assert path.read_text() == "- base\n- theirs\n- mine\n"


@pytest.mark.parametrize(
    "text", [LONG, f"```\n{bullets(40)}```\n", "## Notes\n" + "word " * 900 + "\n"], ids=range(3)
)
def test_an_echo_of_the_whole_section_changes_nothing(root, caller, text):
    path = make_agent(root, text=text)
    agent = caller()
    assert agent.update(agent.build_prompt().persistent.text)["status"] == "unchanged"
    assert path.read_text() == text


LINES = st.lists(
    st.sampled_from(["", "## A", "## B", *(f"- fact {n} is kept" for n in range(20))]), max_size=25
)


@given(LINES, LINES, st.integers(200, 2000))
def test_no_rewrite_of_a_cut_prompt_loses_a_line_that_was_not_shown(lines, rewrite, budget):
    text = "".join(f"{line}\n" for line in lines)
    made = cut(text, budget, TokenCounter())
    result = merged_text(seen.after_prompt(None, text, made), "\n".join(rewrite), text).splitlines()
    assert {line for line in lines if line and line not in made.text} <= set(result)


def test_b4_an_update_over_the_share_is_stored_whole_with_a_note(root, caller):
    path = make_agent(root)
    text = bullets(400)[:12_000]
    answer = caller().update(text)
    assert (path.read_text(), answer["truncated"], answer["headroom"] < 0) == (text, True, True)
    assert "over its share" in answer["notes"][-1]


def test_b5_browser_tool_restore_and_text_editor_give_one_verdict(root, web):
    path = make_agent(root)

    def verdict():
        scanning.scan()
        record = fleet.listing(owner()).get()
        writing.save(open_agent(), "- short\n")
        return record.tokens, record.lines_cut, record.head.tokens

    web.post("/agents/ada/", {"content": LONG, "version": open_agent().snapshot.version})
    verdicts = [verdict()]
    answer = live().update(LONG)
    verdicts.append(verdict())
    history.restore(open_agent(), history.numbered(open_agent(), 2))
    verdicts.append(verdict())
    path.write_text(LONG)
    assert {*verdicts, verdict()} == {
        (answer["tokens_used"], len(answer["dropped_lines"]), answer["tokens_used"])
    }


def test_an_item_that_stays_a_candidate_is_consolidated_only_if_that_is_on(root, caller):
    path = make_agent(root)
    agent = caller()
    item_id = output(agent.call_tool, "store_item", content="keep me", priority="critical")["item_id"]

    def turn():
        output(agent.call_tool, "rehearse_item", item_id=item_id)
        return len(output(agent.call_tool, "tick_buffer")["consolidated"])

    assert [turn(), turn(), turn()] == [0, 0, 0]
    output(agent.call_tool, "tick_buffer")  # it falls below the line, which ends the run
    make_agent(root, config={"workingMemoryBuffer": {"autoConsolidateTicks": 2}})
    assert [turn(), turn(), turn()] == [0, 1, 0]
    assert path.read_text().count("- keep me") == 1


def test_a_preview_shows_the_agent_nothing(root, web):
    path = make_agent(root, text=LONG)
    web.get("/agents/ada/")
    live().update("- all new\n")
    assert path.read_text() == "- all new\n"


def test_the_log_is_bounded_for_each_session(root):
    make_agent(root, text=LONG)
    live("quiet").call_tool({"name": "nope"})
    busy = live("busy")
    for _ in range(activity.ENTRIES_PER_SESSION + activity.TRIMMED_AT_ONCE):
        busy.build_prompt()
    entries = activity.entries(open_agent())
    assert [entry.kind for entry in entries] == ["prompt"] * activity.ENTRIES_PER_SESSION + ["error"]
    assert (entries[0].version, entries[0].dropped[0][1]) == (open_agent().snapshot.version, 44)
    assert [(each.name, each.has_read) for each in activity.sessions(open_agent())] == [
        ("busy", True),
        ("quiet", False),
    ]


def test_why_did_it_forget(root, web):
    make_agent(root, text="- Likes TEA\n- likes cake\n- hidden\n")
    agent = live()
    agent.update(f"- Likes TEA\n{LONG}"), agent.update(f"- Likes TEA\n{LONG}- later\n"), agent.build_prompt()
    for number in range(8):
        output(agent.call_tool, "store_item", content=f"errand {number}")

    def first_answer(phrase):
        return next(iter(explain.explain(open_agent(), phrase).answers), None)

    assert (first_answer("likes  tea").fate, bool(first_answer("tea").served_at)) == ("delivered", True)
    assert (first_answer("hidden").fate, first_answer("hidden").version.number) == ("below_cut", 2)
    assert (first_answer("cake").fate, first_answer("cake").line.removed_in.author) == ("removed", "ada")
    assert (first_answer("errand 0").entry.kind, first_answer("errand 1").fate, first_answer("coffee")) == (
        "evicted",
        "in_buffer",
        None,
    )
    pages = {
        "tea": "last served",
        "hidden": "version 2",
        "cake": "Put back",
        "errand": "Evicted from",
        "x y": "Never stored",
    }
    assert all(
        words in web.get("/agents/ada/activity/", {"q": phrase}).text for phrase, words in pages.items()
    )


def test_a_retried_append_is_stored_once(root, caller):
    path = make_agent(root)
    for _ in range(2):
        output(caller().call_tool, "edit_working_memory", append="- p\n- q", section="A")
    assert path.read_text() == "- base\n\n## A\n- p\n- q\n"
