"""Two machines and a person change one agent, through restores, wrong clocks, renames, wipes and kills.

The test keeps its own account of the lines that someone removed. No sync may take away any other, and none
may bring one of those back without a flag.
"""

import itertools
import os
import shutil
import time
from contextlib import suppress
from uuid import uuid4

import pytest
from django.core.management import call_command
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from memory.core import files
from memory.core.environment import environment
from memory.models import Flag
from memory.services.machines.sync_notices import KINDS
from memory.sync.server import Disconnected
from memory.sync.sync_state import SyncState
from tests.fuzzing.texts import text
from tests.sync.fleet import MAIN, joined, synced
from tests.sync.test_kills import Killed, dying

NUMBERS = st.integers(0, 30)
MACHINES = st.sampled_from([0, 1])
PLACES = st.sampled_from([0, 1, 2])  # the last is the server
_STEADY_LINES = 6  # no single removal takes these, so that a renamed file is still known by its lines


def lines_at(place):
    return {line for content in place.texts.values() for line in content.splitlines()}


class Syncing(RuleBasedStateMachine):
    def __init__(self, folder):
        super().__init__()
        call_command("flush", interactive=False)  # or each backup would have all the earlier walks in it
        shutil.rmtree(environment().machines_dir, ignore_errors=True)
        self.numbers = itertools.count()
        start = {name: [self.new_line() for _ in range(_STEADY_LINES + 2)] for name in (MAIN, "a.md", "b.md")}
        self.steady = {line for lines in start.values() for line in lines[:_STEADY_LINES]}
        name = uuid4().hex[:12]
        laptop, self.server = synced(
            folder, {name: text(lines) for name, lines in start.items()}, f"l-{name}"
        )
        self.machines = [laptop, joined(folder, self.server, f"d-{name}")]
        self.places = [*self.machines, self.server]
        self.removed = set()  # by someone, on purpose
        self.added_again = set()  # a restore can replay the removal of one of these, if it flags that
        self.pardoned = set()  # they were there at a flagged sync, so a reviewer is asked to look at them
        self.had = {place: lines_at(place) for place in self.places}
        self.backups = []

    def new_line(self):
        """No two are alike, so none is taken for an edit of another."""
        number = next(self.numbers)
        return f"- {chr(0x4E00 + 3 * number)}{chr(0x4E01 + 3 * number)}{chr(0x4E02 + 3 * number)}"

    def file_at(self, place, number):
        names = sorted(name for name, content in place.texts.items() if content)
        return names[number % len(names)] if names else None

    def topic_at(self, place, number):
        names = sorted(place.texts.keys() - {MAIN})
        return names[number % len(names)] if names else None

    def insert(self, place, number, line):
        if name := self.file_at(place, number):
            lines = place.texts[name].splitlines()
            lines.insert(number % (len(lines) + 1), line)
            place.write(text(lines), name)
            self.had[place].add(line)

    @rule(at=PLACES, number=NUMBERS, then_syncs=st.booleans())
    def add(self, at, number, then_syncs):
        self.insert(self.places[at], number, self.new_line())
        if then_syncs:
            self.sync(at % 2)

    @rule(at=PLACES, number=NUMBERS, then_syncs=st.booleans())
    def remove(self, at, number, then_syncs):
        place = self.places[at]
        if lines := sorted(lines_at(place) - self.steady):
            line = lines[number % len(lines)]
            self.removed.add(line)
            for name, content in place.texts.items():
                if line in content:
                    place.write(content.replace(f"{line}\n", ""), name)
        if then_syncs:
            self.sync(at % 2)

    @precondition(lambda self: self.removed)
    @rule(at=PLACES, number=NUMBERS)
    def add_again(self, at, number):
        self.settle()
        if lines := sorted(self.removed - lines_at(self.server)):
            line = lines[number % len(lines)]
            for had in self.had.values():  # it is a new line now, which each place has yet to get
                had.discard(line)
            self.insert(self.places[at], number, line)
            self.removed.remove(line)
            self.added_again.add(line)
            self.sync(at % 2)

    @rule(at=MACHINES, number=NUMBERS, only_case=st.booleans(), then_syncs=st.booleans())
    def rename(self, at, number, only_case, then_syncs):
        machine = self.machines[at]
        if name := self.topic_at(machine, number):
            stem = name.removesuffix(".md").swapcase() if only_case else f"topic-{next(self.numbers)}"
            machine.rename(name, f"{stem}.md")
        if then_syncs:
            self.sync(at)

    @rule(at=MACHINES, number=NUMBERS, mishap=st.sampled_from(["deleted", "emptied", "forgotten"]))
    def lose_a_file(self, at, number, mishap):
        machine = self.machines[at]
        if mishap == "forgotten":
            machine.forget()
        elif mishap == "emptied":
            # A file that is both renamed and emptied is a deletion and a new file.
            if (name := self.file_at(machine, number)) in self.server.texts:
                machine.write("", name)
        elif name := self.topic_at(machine, number):
            self.removed.update(machine.texts[name].splitlines())
            (machine.folder / name).unlink()
        self.sync(at)

    @rule(at=MACHINES, minutes=st.sampled_from([-10_000, -10, 10, 10_000]))
    def jump_the_clock(self, at, minutes):
        self.insert(self.machines[at], 0, self.new_line())
        for path in self.machines[at].folder.glob("*.md"):
            os.utime(path, (time.time() + 60 * minutes,) * 2)
        self.sync(at)

    @precondition(lambda self: len(self.backups) < 2)
    @rule()
    def back_up(self):
        self.backups.append((self.server.back_up(), set(self.had[self.server])))

    @precondition(lambda self: self.backups)
    @rule(number=NUMBERS)
    def restore(self, number):
        del self.backups[number % len(self.backups) + 1 :]
        path, had = self.backups.pop()
        self.server.restore(path)
        self.had[self.server] = had | lines_at(self.server)
        Flag.objects.all().delete()

    @rule(at=MACHINES, fatal=st.integers(0, 11))
    def sync_and_die(self, at, fatal):
        steps = itertools.count()
        with pytest.MonkeyPatch.context() as patch:
            for holder, attribute in ((SyncState, "save"), (files, "stage")):
                patch.setattr(holder, attribute, dying(getattr(holder, attribute), steps, fatal))
            self.sync(at)

    @rule(at=MACHINES)
    def sync_and_lose_the_answer(self, at):
        self.machines[at].loses_answer = True
        self.sync(at)
        self.machines[at].loses_answer = False

    def sync(self, at):
        both = self.machines[at], self.server
        before = {place: lines_at(place) for place in both}
        with suppress(Killed, Disconnected):
            self.machines[at].sync(may_fail=True)
        after = {place: lines_at(place) for place in both}
        if any(kind in KINDS for kind in self.server.flagged):
            self.pardoned.update(*before.values(), *after.values())
        Flag.objects.all().delete()
        lost = set.union(*before.values()) - set.union(*after.values())
        assert lost <= self.removed | (self.added_again & self.pardoned)
        for place in both:
            returned = (after[place] - before[place]) & self.had[place] & self.removed
            assert returned <= self.pardoned
            self.had[place] |= after[place]
        if self.machines[0].texts == self.server.texts == self.machines[1].texts:
            self.removed -= after[self.server] & self.pardoned
            self.pardoned &= self.added_again

    def settle(self):
        for at in (0, 1, 0, 1, 0):
            self.sync(at)

    def teardown(self):
        self.settle()
        if len(set(map(str.casefold, self.server.texts))) < len(self.server.texts):
            # A restore has brought back the old spelling of a name, beside the new one.
            assert all("only by case" in machine.sync(may_fail=True) for machine in self.machines)
            return
        assert self.machines[0].texts == self.server.texts == self.machines[1].texts
        assert [machine.sync() for machine in self.machines] == ["", ""]


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_no_line_is_lost_and_none_returns_without_a_flag(tmp_path):
    walks = max(4, settings().max_examples // 100)
    # Shrinking a walk would take many minutes, and its steps are printed as they are.
    options = settings(max_examples=walks, stateful_step_count=25, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Syncing(tmp_path), settings=options)
