"""Agents write and propose while reviewers decide, often on a page that has gone stale.

The test keeps its own account of what was accepted. Every other difference must be in the inbox.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from uuid import uuid4

import pytest
from django.db import connection
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from memory.core.errors import Conflict, Outdated
from memory.core.merge.clashes import MergeConflict, Side
from memory.core.merge.diff import ALL
from memory.models import Policy
from memory.services.agents import added_agents, agent_settings, open_agents
from memory.services.history import baseline
from memory.services.index import scan
from memory.services.review import proposals, signoff
from memory.services.review.outcomes import Prospect
from memory.services.writes import write_path
from tests.callers import live
from tests.fuzzing.texts import text
from tests.reviewing import editor, queue
from tests.runtimes import add, claude_code
from tests.support import make_agent, open_agent, owner, teammate

PLACES = st.integers(0, 30)
SESSIONS = st.sampled_from("ab")
FILES = ("MEMORY.md", "old.md", "new.md")
CHANGES = st.sampled_from(["add", "reword", "remove"])


def lines_of(content):
    return set(content.splitlines())


class Reviewing(RuleBasedStateMachine):
    def __init__(self, root):
        super().__init__()
        self.numbers = itertools.count()
        self.name = uuid4().hex
        self.path = make_agent(root, self.name, text(self.new_line() for _ in range(5)))
        self.accepted = lines_of(self.path.read_text())
        self.decisions = []  # each one's first version, with the lines that it added and removed
        self.proposals = set()
        self.page = None

    def new_line(self):
        """No two are alike, so none is taken for an edit of another."""
        number = next(self.numbers)
        return f"- {chr(0x4E00 + 3 * number)}{chr(0x4E01 + 3 * number)}{chr(0x4E02 + 3 * number)}"

    def agent(self):
        return open_agent(self.name)

    def changed(self, content, place, removes):
        lines = content.splitlines()
        if removes and len(lines) > 1:
            del lines[place % len(lines)]
        else:
            lines.insert(place % (len(lines) + 1), self.new_line())
        return text(lines)

    def deciding(self, act):
        before = lines_of(self.path.read_text())
        number = self.agent().memory.head.number + 1
        act()
        after = lines_of(self.path.read_text())
        self.decisions.append((number, after - before, before - after))
        self.accepted = (self.accepted | (after - before)) - (before - after)

    @rule(
        policy=st.sampled_from([Policy.OPEN, Policy.REVIEW]),
        session=SESSIONS,
        place=PLACES,
        removes=st.booleans(),
    )
    def agent_writes(self, policy, session, place, removes):
        agent_settings.set_policy(self.agent(), policy)
        caller = live(session, self.name)
        answer = caller.update(self.changed(caller.read()["content"], place, removes))
        self.proposals |= {answer["proposal_id"]} - {None}

    @rule(place=PLACES, removes=st.booleans())
    def outside_edit(self, place, removes):
        self.path.write_text(self.changed(self.path.read_text(), place, removes))

    @rule(place=PLACES, removes=st.booleans())
    def reviewer_saves(self, place, removes):
        agent_settings.set_policy(self.agent(), Policy.OPEN)
        changed = self.changed(self.path.read_text(), place, removes)
        self.deciding(lambda: write_path.save(self.agent(), changed))

    @rule(place=PLACES, verdict=st.sampled_from(["approve", "part", "edit", "reject"]))
    def decide_a_proposal(self, place, verdict):
        agent = self.agent()
        pending = list(agent.memory.proposals.filter(status="pending").order_by("pk"))
        if not pending:
            return
        proposal = pending[place % len(pending)]
        shown = Prospect(proposal)
        if verdict == "reject":
            proposals.reject(agent, proposal.pk, proposal.version, "No")
            return
        options = {
            "file_version": shown.file_version,
            "without": sorted(shown.diff.change_ids)[:1] if verdict == "part" else (),
            "edited": self.changed(shown.text, place, False) if verdict == "edit" else None,
            "sides": {clash.key: Side.MINE for clash in shown.merge.clashes},
        }
        self.deciding(lambda: proposals.approve(agent, proposal.pk, proposal.version, **options))

    @rule(place=PLACES)
    def revert_a_version(self, place):
        agent = self.agent()
        if (latest := agent.memory.head.number) > 1:
            number = latest - place % min(3, latest - 1)
            if baseline.undecided(agent.memory).filter(number=number).exists():
                signoff.revert_version(agent, number)  # what was accepted stays as it is
            else:
                self.deciding(lambda: signoff.revert_version(agent, number))

    @rule()
    def load_the_page(self):
        memory = self.agent().memory
        seen = memory.baseline.number, memory.head.number, baseline.accepted_version(memory)
        self.page = *seen, signoff.net_change(memory), memory.head.text.content

    @rule(ticks=st.integers(0, 7), reloads=st.booleans())
    def sign_off(self, ticks, reloads):
        if reloads or not self.page:
            self.load_the_page()
        since, number, accepted_version, shown, seen = self.page
        ids = {each for at, each in enumerate(sorted(shown.change_ids)) if ticks >> at % 3 & 1}
        agent = self.agent()
        try:
            signoff.decide([signoff.Choice(agent, since, number, ids, accepted_version)])
        except MergeConflict:
            raise
        except Conflict:  # another decision came first
            return
        self.accepted = lines_of(seen) - set(shown.added_lines(ids)) | set(shown.removed_lines(ids))
        for first, added, removed in self.decisions:
            if first > number:
                self.accepted = (self.accepted | added) - removed

    @invariant()
    def every_change_was_accepted_or_is_in_the_inbox(self):
        memory = self.agent().memory
        in_file = lines_of(self.path.read_text())
        shown = signoff.net_change(memory)
        assert set(shown.added_lines()) == in_file - self.accepted
        assert set(shown.removed_lines()) == self.accepted - in_file
        assert in_file == self.accepted or memory.waiting_since

    @invariant()
    def no_proposal_leaves_without_a_decision(self):
        held = self.agent().memory.proposals.filter(pk__in=self.proposals)
        assert len(held) == len(self.proposals)
        assert all(each.is_pending or each.decided_by for each in held)


class RuntimeFolder(RuleBasedStateMachine):
    """A runtime rewrites and deletes its files, and people edit them. A file is a dict of keys and values."""

    def __init__(self, home, reviewers):
        super().__init__()
        self.numbers = itertools.count()
        self.reviewers = reviewers
        self.accepted = {name: dict(self.new_fact() for _ in range(3)) for name in FILES[:2]}
        texts = {name: as_text(facts) for name, facts in self.accepted.items()}
        self.folder = claude_code(home, texts, project=uuid4().hex)
        self.record = add(self.folder).record

    def new_fact(self):
        number = next(self.numbers)
        return "".join(chr(0x4E00 + 8 * number + place) for place in range(8)), str(number)

    def facts(self, name):
        path = self.folder / name
        return dict(line[2:].split(": ") for line in path.read_text().splitlines()) if path.exists() else {}

    def changed(self, name, how, place):
        """The file's facts after one change, and the key that it is about."""
        facts = list(self.facts(name).items())
        if how == "add" or len(facts) < 2:
            key, value = self.new_fact()
            facts.insert(place % (len(facts) + 1), (key, value))
            return dict(facts), key
        key = facts[place % len(facts)][0]
        if how == "reword":
            return dict(facts) | {key: str(next(self.numbers))}, key
        return {other: value for other, value in facts if other != key}, key

    def open(self, name, actor):
        return open_agents.at_memory(open_agents.open_record(self.record, actor), name, may_be_new=True)

    @rule(name=st.sampled_from(FILES), how=CHANGES, place=PLACES)
    def runtime_rewrites(self, name, how, place):
        (self.folder / name).write_text(as_text(self.changed(name, how, place)[0]))

    @rule(name=st.sampled_from(FILES[1:]))
    def runtime_deletes(self, name):
        (self.folder / name).unlink(missing_ok=True)

    @rule(name=st.sampled_from(FILES), how=CHANGES, place=PLACES, may_review=st.booleans())
    def person_saves(self, name, how, place, may_review):
        facts, key = self.changed(name, how, place)
        write_path.save(self.open(name, owner() if may_review else editor()), as_text(facts))
        if may_review:
            accepted = self.accepted.setdefault(name, {})
            accepted.pop(key, None)
            accepted |= {key: facts[key]} if key in facts else {}

    @rule(reverts=st.lists(st.booleans(), min_size=1, max_size=2))
    def reviewers_decide_at_once(self, reverts):
        scan.scan()
        entry = next((entry for entry in queue() if entry.record == self.record), None)
        if entry is None or not entry.unreviewed:
            return
        before = {name: self.facts(name) for name in FILES}
        together = Barrier(len(reverts))

        def decide(reviewer, reverts_all):
            choices = [
                signoff.Choice(
                    self.open(change.memory.name, reviewer),
                    baseline.number(change.memory),
                    change.memory.head.number,
                    [ALL] if reverts_all else [],
                    change.accepted_version,
                )
                for change in entry.changes
            ]
            together.wait(20)
            try:
                signoff.decide(choices)
            except Outdated:
                return None
            finally:
                connection.close()
            return "reverted" if reverts_all else "signed off"

        with ThreadPoolExecutor() as threads:
            [outcome] = filter(None, threads.map(decide, self.reviewers, reverts))
        if outcome == "signed off":
            self.accepted = before
        for name in FILES:
            assert self.facts(name) == self.accepted.get(name, {})
            assert (self.folder / name).exists() or not self.accepted.get(name)
        assert not self.record.memories.filter(unreviewed=True).exists()

    def teardown(self):
        """Only so many agents can be added, and each would slow the scans of later walks."""
        added_agents.remove(self.open(FILES[0], owner()))


def as_text(facts):
    return text(f"- {key}: {value}" for key, value in facts.items())


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_revert_of_an_entry_gives_the_accepted_files_and_only_one_reviewer_decides(home):
    reviewers = [owner(), teammate()]
    walks = max(8, settings().max_examples // 20)
    run_state_machine_as_test(
        lambda: RuntimeFolder(home, reviewers), settings=settings(max_examples=walks, stateful_step_count=25)
    )


@pytest.mark.slow
@pytest.mark.django_db
def test_every_change_in_the_file_was_accepted_or_is_in_the_inbox(root):
    walks = max(8, settings().max_examples // 20)
    run_state_machine_as_test(
        lambda: Reviewing(root), settings=settings(max_examples=walks, stateful_step_count=25)
    )
