"""Turning a tidy-up's operations into one proposal, whatever the policy."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from django.db import transaction

from memory.core.errors import Conflict, WunderlandError
from memory.core.findings import checks
from memory.core.findings.kinds import risk_of
from memory.core.findings.secrets import masked
from memory.core.markdown.normalize import meaning
from memory.core.merge import operations
from memory.core.merge.operations import Operation
from memory.core.messages import shorten
from memory.core.store import atomic_save
from memory.core.text import accept, split_lines
from memory.core.writes import policy as rule
from memory.models import Action, Policy, Proposal, ProposalStatus, Role
from memory.services import audit, decisions, purged_text, webhook
from memory.services.access import OpenAgent
from memory.services.history import texts
from memory.services.index import assessment, catch_up
from memory.services.writes import policy

MOST_ROWS = 500  # a page can show and post this many. The next tidy-up has the rest
_LONGEST_REASON = 300


def waiting(agent: OpenAgent) -> Proposal | None:
    return agent.memory.proposals.filter(caller=Proposal.TIDY_UP, status=ProposalStatus.PENDING).first()


def obstacle(agent: OpenAgent) -> WunderlandError | None:
    """Why nobody can propose a tidy-up of this memory now."""
    if agent.snapshot.error:
        return agent.snapshot.error
    if agent.snapshot.rules_file is not None:
        return rule.kept_by_git(agent.snapshot.location)
    if policy.in_force(agent) == Policy.FROZEN:
        return rule.frozen(by_own_policy=agent.record.policy == Policy.FROZEN)
    if earlier := waiting(agent):
        return Conflict(
            f"A tidy-up of this memory already waits as {earlier}. Approve, reject or withdraw it first."
        )
    return None


def check_allowed(agent: OpenAgent) -> None:
    """Raises the error with which `propose` would refuse. Ask before any slow work."""
    agent.require(Role.EDITOR)
    if error := obstacle(agent):
        raise error


def worth_offering(agent: OpenAgent, wanted: Iterable[Operation]) -> list[Operation]:
    """The operations that can be applied to the memory, without those that a reviewer rejected before."""
    text, layout = agent.snapshot.text, agent.snapshot.layout
    rulings = decisions.rulings(agent.memory)
    lines = dict(enumerate(split_lines(text), 1))
    kept = {number for number, line in lines.items() if rulings.wanted and meaning(line) in rulings.wanted}
    new = [
        each for each in wanted if kept.isdisjoint(each.lines) and meaning(each.text) not in rulings.unwanted
    ]
    return operations.usable(text, new, layout)[:MOST_ROWS]


def propose(agent: OpenAgent, wanted: Sequence[Operation], text: str | None = None) -> Proposal | None:
    """One proposal with the operations that are worth offering, or None if they would change nothing.

    `text` is the text whose lines they number, and by default the memory as `agent` has it. An operation
    whose lines have changed since is skipped.
    """
    check_allowed(agent)
    if not wanted:
        return None
    text = agent.snapshot.text if text is None else text
    wanted = [replace(each, text=accept(each.text), reason=_plain(each.reason)) for each in wanted]
    location = agent.snapshot.location
    catch_up.check_exists(agent.memory)  # taking the lock would make a deleted agent's folder again
    with atomic_save.locked(location):  # so that two at once make one proposal
        memory, snapshot = catch_up.observe(location)
        agent = replace(agent, memory=memory, snapshot=snapshot)
        check_allowed(agent)
        before, layout = snapshot.text, snapshot.layout
        if before != text:
            wanted = list(operations.carried_over(wanted, text, before, layout).values())
        rows = sorted(worth_offering(agent, wanted), key=lambda operation: min(operation.lines))
        after = operations.applied(before, rows, layout)
        if after == before:
            return None
        purged_text.refuse_purged("\n".join([after, *(row.reason for row in rows)]), known=before)
        brought = checks.brought_by(snapshot, before, after, decisions.rulings(memory))
        findings = assessment.undismissed(memory, [each for each in brought if each.line])

        actor = agent.actor
        base = texts.unsaved(memory, before)
        content = texts.unsaved(memory, after, base)
        with transaction.atomic():
            base.save()
            content.save()
            proposal = Proposal.objects.create(
                memory=memory,
                base_text=base,
                content_text=content,
                author=actor.name,
                source=actor.source,
                user=actor.user,
                caller=Proposal.TIDY_UP,
                stored_operations=[row.dump() for row in rows],
                stored_findings=assessment.stored(findings),
                risk=risk_of(findings),
            )
            audit.record(actor.name, Action.PROPOSE, f"Proposed a tidy-up, as {proposal}", memory)
            webhook.announce(memory, "held", actor.name, findings)
    return proposal


def _plain(reason: str) -> str:
    return shorten(masked(" ".join(accept(reason, "The reason").split())), _LONGEST_REASON)
