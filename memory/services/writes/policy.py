"""Pins and policy: whether a write goes through, is held as a proposal, or is refused."""

from contextlib import suppress
from dataclasses import dataclass, replace

from django.db import transaction
from django.utils import timezone

from memory.core.errors import Conflict, Frozen, InvalidInput
from memory.core.findings import checks
from memory.core.findings.kinds import Finding, risk_of
from memory.core.merge import pins
from memory.core.merge.diff import RowKind, diff
from memory.core.merge.three_way import overlaid
from memory.core.store import saving
from memory.core.store.snapshot import Snapshot
from memory.core.text import accept, join_lines, split_lines
from memory.core.writes.changes import Revised
from memory.models import Action, Policy, Proposal, ProposalStatus
from memory.services import audit, decisions, webhook
from memory.services.access import OpenAgent
from memory.services.index import assessment, lines
from memory.services.writes.request import Clearance, WriteRequest


@dataclass(frozen=True)
class Verdict:
    revised: Revised
    text: str  # with the pins enforced
    findings: tuple[Finding, ...] = ()
    remarks: tuple[str, ...] = ()
    held: bool = False
    replaces: Proposal | None = None  # the writer's pending proposal, which this text takes into account

    @property
    def risky(self) -> bool:
        return any(finding.risky for finding in self.findings)


def judge(agent: OpenAgent, request: WriteRequest) -> Verdict:
    policy = agent.record.policy
    current = agent.snapshot.text
    if request.clearance is Clearance.HAPPENED:
        revised = request.change.apply(agent.snapshot, current)
        return Verdict(revised, accept(revised.text))
    if policy == Policy.FROZEN and request.clearance is not Clearance.OVERRIDING:
        audit.record(agent.actor.name, Action.REFUSAL, "A write to a frozen memory", agent.memory)
        raise Frozen("This memory is frozen, so no write is accepted. An admin can change its policy.")
    if request.clearance is not Clearance.NONE:
        revised = request.change.apply(agent.snapshot, current)
        return Verdict(revised, saving.storable(agent.snapshot, revised.text))
    may_be_held = policy == Policy.REVIEW or (policy == Policy.GUARDED and agent.actor.uses_tools)
    if not may_be_held:
        return _weigh(agent, request, current)

    pending = agent.memory.proposals.filter(
        status=ProposalStatus.PENDING, caller=agent.actor.caller_key, session=request.session
    ).last()
    verdict = _weigh(
        agent, request, _with_proposal(agent.snapshot, pending, request.seen) if pending else current
    )
    if policy == Policy.GUARDED and pending and verdict.risky:
        with suppress(Conflict, InvalidInput):  # a harmless write need not wait behind the held one
            alone = _weigh(agent, request, current)
            if not alone.risky and alone.text != current:
                return replace(alone, remarks=(*alone.remarks, f"Your {pending} is still pending."))
    held = verdict.text != current and (policy == Policy.REVIEW or verdict.risky)
    return replace(verdict, held=held, replaces=pending)


def hold(agent: OpenAgent, request: WriteRequest, verdict: Verdict) -> Proposal:
    actor = agent.actor
    older = verdict.replaces
    if older and older.base == agent.snapshot.text and older.content == verdict.text:
        return older
    with transaction.atomic():
        supersede(verdict)
        audit.record(actor.name, Action.PROPOSE, "A write was held for review", agent.memory)
        webhook.announce(agent.memory, "held", actor.name, verdict.findings)
        return agent.memory.proposals.create(
            base=agent.snapshot.text,
            content=verdict.text,
            author=actor.name,
            source=actor.source,
            user=actor.user,
            caller=actor.caller_key,
            session=request.session,
            note=request.note,
            stored_findings=assessment.stored(verdict.findings),
            risk=risk_of(verdict.findings),
            # It carries the older proposal's lines, so it keeps that one's place in the queue.
            created_at=older.created_at if older else timezone.now(),
        )


def supersede(verdict: Verdict) -> None:
    if verdict.replaces:
        decisions.close(verdict.replaces, ProposalStatus.SUPERSEDED, told=True)


def _weigh(agent: OpenAgent, request: WriteRequest, with_proposal: str) -> Verdict:
    current = agent.snapshot.text
    revised = request.change.apply(agent.snapshot, with_proposal)
    text = accept(revised.text)
    remarks: list[str] = []
    if agent.actor.uses_tools:
        text, remarks = pins.enforced(current, text, agent.snapshot.layout)
    if (stored := saving.storable(agent.snapshot, text)) != text:
        remarks.append(
            f"Empty entries and space around entries were left out, as {agent.snapshot.runtime.title} needs."
        )
        text = stored
    findings = checks.brought_by(agent.snapshot, current, text, assessment.rejected(agent.memory))
    if agent.actor.uses_tools:
        findings += lines.removals_of_persons_lines(agent.memory, current, text)
    return Verdict(revised, text, tuple(assessment.undismissed(agent.memory, findings)), tuple(remarks))


def _with_proposal(snapshot: Snapshot, proposal: Proposal, seen: str | None) -> str:
    """The file's text with a pending proposal applied. Where the two clash, the file wins.

    A line that the proposal removes is left in if the caller has since been shown it again, because the
    caller's new text then decides about it.
    """
    shown = set(split_lines(seen or ""))
    base = []
    for row in diff(proposal.base, proposal.content, snapshot.layout).rows:
        removed = row.kind is RowKind.REMOVED and row.counterpart is None
        if row.old_number and not (removed and row.text in shown):
            base.append(row.text)
    return overlaid(join_lines(base), snapshot.text, proposal.content, snapshot.layout)
