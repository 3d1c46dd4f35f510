"""Slow work happens outside transactions, and what it read is checked before anything is written."""

from contextlib import nullcontext

import pytest
from django.db import OperationalError, connection

from memory.core import caches
from memory.core.findings import checks
from memory.core.merge.line_match import Matching
from memory.models import AgentRecord, MemoryRecord, Policy, Proposal
from memory.services import access
from memory.services.history import lines
from memory.services.index import catch_up, flags
from memory.services.review import proposals, signoff
from memory.services.writes import write_path
from tests.reviewing import editor_saves, sign_off
from tests.support import bullets, make_agent, open_agent


@pytest.mark.django_db(transaction=True)
def test_no_text_is_compared_or_checked_in_a_transaction(root, monkeypatch):
    in_transaction = []

    def watch(holder, name):
        original = getattr(holder, name)

        def watched(*arguments):
            in_transaction.append(connection.in_atomic_block)
            return original(*arguments)

        monkeypatch.setattr(holder, name, watched)

    def with_cold_caches(execute, *arguments):
        caches.forget()
        return execute(*arguments)

    watch(Matching, "__init__")
    watch(checks, "in_wording")
    path = make_agent(root, text=bullets(20))
    with connection.execute_wrapper(with_cold_caches):
        editor_saves(bullets(600, "other"))
        path.write_text(bullets(20, "outside"))
        signoff.revert_version(open_agent(), 3)
        write_path.save(open_agent(), bullets(601, "other"))
        sign_off(open_agent(), 4)
        AgentRecord.objects.update(policy=Policy.REVIEW)
        for decide in (proposals.reject, lambda *seen: proposals.approve(*seen[:3], edited="- edited\n")):
            held = write_path.save(access.as_itself(open_agent()), bullets(5, "held"))
            decide(open_agent(), held.proposal_id, Proposal.objects.get(pk=held.proposal_id).version, "No.")
    assert len(in_transaction) > 10
    assert not any(in_transaction)


def test_a_sign_off_that_comes_while_a_version_is_worked_out_is_not_undone(db, root, monkeypatch):
    path = make_agent(root, text=bullets(20))
    editor_saves("- all gone\n")
    reviewer = open_agent()
    monkeypatch.setattr(catch_up, "alone", nullcontext)  # as for another process
    renew = flags.renew

    def interrupted(*arguments):
        monkeypatch.setattr(flags, "renew", renew)
        sign_off(reviewer, 2)
        return renew(*arguments)

    monkeypatch.setattr(flags, "renew", interrupted)
    path.write_text("- all gone\n- one more\n")
    memory = open_agent().memory
    assert memory.head.number == 3
    assert memory.baseline.number == 2
    assert not memory.risky
    assert not memory.flags.exists()


def test_the_blame_of_a_large_version_is_finished_after_a_failure_halfway(db, root):
    make_agent(root, text=bullets(600, "old"))
    inserts = []

    def failing_later(execute, sql, *arguments):
        inserts.extend([sql] if sql.startswith("INSERT INTO memory_line") else [])
        if len(inserts) > 8:
            inserts.clear()
            raise OperationalError("database or disk is full")
        return execute(sql, *arguments)

    with connection.execute_wrapper(failing_later):
        write_path.save(open_agent(), "".join(f"- z{number}\n" for number in range(600)))
    assert MemoryRecord.objects.get().blame_pending

    agent = open_agent()
    assert lines.removed(agent.memory).count() == 600
    blamed = lines.blame(agent.memory, agent.snapshot.text, range(1, 601))
    assert {line.version.number for line in blamed} == {2}
