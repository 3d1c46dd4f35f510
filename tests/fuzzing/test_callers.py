"""Two windows of one client, and a person, take turns at one memory. The test knows what each model has."""

import itertools
from uuid import uuid4

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from memory.core.tools import table
from memory.models import Caller
from memory.services import access
from memory.services.sessions import calls
from memory.services.writes import write_path
from tests.fuzzing.texts import text
from tests.support import make_agent, open_agent

SESSION = "default"
WINDOWS = st.integers(0, 1)
PLACES = st.integers(0, 30)
SMALL_BUDGET = 1_500  # about six lines


def new_connection():
    return Caller.STDIO + uuid4().hex[:16]


class Window:
    """A model's context, and its connection over stdio."""

    def __init__(self):
        self.door = new_connection()
        self.working_copy = None  # the lines that it makes its next update from
        self.had = set()  # every line that has been in its context
        self.version = None  # from its last answer
        self.last_update = None

    def receive(self, content):
        self.working_copy = [line for line in content.splitlines() if line.startswith("- ")]
        self.had.update(self.working_copy)


class Turns(RuleBasedStateMachine):
    def __init__(self, root):
        super().__init__()
        self.numbers = itertools.count()
        self.name = uuid4().hex
        self.path = make_agent(root, self.name, "")
        write_path.save(open_agent(self.name), text(self.new_line("person") for _ in range(10)))
        self.windows = [Window(), Window()]

    def new_line(self, writer):
        return f"- {writer} wrote fact {next(self.numbers)}"

    def lines(self):
        return self.path.read_text().splitlines()

    def as_agent(self, door):
        return access.as_itself(open_agent(self.name), door)

    def call(self, window, name, **arguments):
        call = {"name": name, "input": arguments}
        return table.answer(lambda: calls.call_tool(self.as_agent(window.door), SESSION, call))

    def send(self, window, lines, **more):
        before = self.lines()
        window.last_update = lines
        answer = self.call(window, "update_working_memory", content=text(lines), **more)
        if not answer["success"]:
            assert answer["error"]["code"] == "conflict"
            assert self.lines() == before
            window.receive(answer["error"]["content"])
            return
        output = answer["output"]
        if lost := set(before) - set(self.lines()) - window.had:
            assert lost <= set(output["removed"])
            assert any(finding["kind"] == "persons_line_removed" for finding in output["findings"])
        assert set(lines) - window.had <= set(self.lines())
        window.receive(text(lines))
        window.version = output["version"]

    @rule(which=WINDOWS)
    def read(self, which):
        window = self.windows[which]
        output = self.call(window, "read_working_memory")["output"]
        window.receive(output["content"])
        window.version = output["version"]

    @rule(which=WINDOWS)
    def get_a_cut_prompt(self, which):
        window = self.windows[which]
        window.receive(calls.serve_prompt(self.as_agent(window.door), SESSION, SMALL_BUDGET).text)

    @rule(which=WINDOWS, budget=st.sampled_from([SMALL_BUDGET, 100_000]))
    def clear_the_context_and_run_the_hook(self, which, budget):
        cleared = Window()
        cleared.door = self.windows[which].door
        hook = self.as_agent(access.COMMAND)
        cleared.receive(calls.serve_prompt(hook, SESSION, budget, recipient=calls.Recipient.COMMAND).text)
        self.windows[which] = cleared

    @rule(which=WINDOWS)
    def reconnect(self, which):
        self.windows[which].door = new_connection()

    @rule(
        which=WINDOWS, place=PLACES, change=st.sampled_from(["add", "drop", "edit"]), versioned=st.booleans()
    )
    def update(self, which, place, change, versioned):
        window = self.windows[which]
        if not window.working_copy:
            return
        lines = changed(window.working_copy, place, change, self.new_line("agent"))
        self.send(window, lines, base_version=window.version if versioned else None)

    @rule(which=WINDOWS)
    def send_the_last_update_again(self, which):
        window = self.windows[which]
        if window.last_update:
            self.send(window, window.last_update)

    @rule(which=WINDOWS)
    def append(self, which):
        window = self.windows[which]
        line = self.new_line("agent")
        window.version = self.call(window, "edit_working_memory", append=line)["output"]["version"]
        if window.working_copy:
            window.receive(text([*window.working_copy, line]))
        window.had.add(line)

    @rule(place=PLACES, change=st.sampled_from(["add", "drop", "edit"]))
    def edit_as_a_person(self, place, change):
        write_path.save(
            open_agent(self.name), text(changed(self.lines(), place, change, self.new_line("person")))
        )


def changed(lines, place, change, new_line):
    at = place % len(lines) if lines else 0
    if change == "add" or not lines:
        return [*lines[:at], new_line, *lines[at:]]
    return [
        *lines[:at],
        *([f"{lines[at]}, and {new_line[2:]}"] if change == "edit" else []),
        *lines[at + 1 :],
    ]


@pytest.mark.slow
@pytest.mark.django_db
def test_no_line_that_a_model_lacked_is_removed_without_being_quoted_and_flagged(root):
    few = settings(max_examples=settings().max_examples // 5, stateful_step_count=30)
    run_state_machine_as_test(lambda: Turns(root), settings=few)


@pytest.mark.django_db
def test_a_prompt_after_reconnecting_does_not_add_what_the_other_window_read(root):
    turns = Turns(root)
    turns.read(1)
    turns.update(1, 0, "edit", versioned=False)
    turns.append(0)
    turns.read(0)
    others_line = turns.lines()[-1]
    turns.reconnect(1)
    turns.append(1)
    turns.get_a_cut_prompt(1)
    turns.send_the_last_update_again(1)
    assert others_line in turns.lines()


@pytest.mark.django_db
def test_a_version_that_an_edit_only_named_removes_no_unseen_line_after_reconnecting(root):
    turns = Turns(root)
    turns.read(1)
    turns.append(0)
    others_line = turns.lines()[-1]
    turns.append(1)
    turns.reconnect(1)
    turns.update(1, 0, "add", versioned=True)
    assert others_line in turns.lines()


@pytest.mark.django_db
def test_a_version_that_was_read_whole_still_counts_after_reconnecting(root):
    turns = Turns(root)
    rest = turns.lines()[1:]
    turns.read(1)
    turns.reconnect(1)
    turns.update(1, 0, "drop", versioned=True)
    assert turns.lines() == rest


@pytest.mark.django_db
def test_what_a_hook_printed_for_another_window_is_not_removed_after_reconnecting(root):
    turns = Turns(root)
    turns.get_a_cut_prompt(0)
    turns.get_a_cut_prompt(1)
    turns.reconnect(1)
    turns.update(0, 0, "add", versioned=False)
    others_line = turns.lines()[0]
    turns.clear_the_context_and_run_the_hook(0, SMALL_BUDGET)
    turns.update(1, 0, "add", versioned=False)
    assert others_line in turns.lines()
