"""Pins and policy: whether a write goes through, is held as a proposal, or is refused."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto

from django.db import transaction
from django.utils import timezone

from memory.core.errors import Conflict, Frozen, InvalidInput
from memory.core.findings import checks
from memory.core.findings.kinds import Finding, risk_of
from memory.core.merge import pins
from memory.core.merge.diff import RowKind, diff
from memory.core.merge.three_way import overlaid
from memory.core.text import accept, split_lines
from memory.models import Action, Policy, Proposal, ProposalStatus
from memory.services import audit, webhook
from memory.services.access import Actor
from memory.services.index import assessment
from memory.services.index.observing import Observed


class Clearance(Enum):
    NONE = auto()
    APPROVED = auto()  # never held
    OVERRIDING = auto()  # goes through a frozen memory too


@dataclass(frozen=True)
class Draft:
    """A write that is still to be judged."""

    # Takes the agent, and its text as it would be if this caller's pending proposal were in.
    revise: Callable[[Observed, str], str]
    note: str = ""
    caller: str = ""  # of an agent; a person is their own caller
    session: str = ""
    seen: str | None = None
    clearance: Clearance = Clearance.NONE
    approves: Proposal | None = None


@dataclass(frozen=True)
class Verdict:
    text: str
    findings: tuple[Finding, ...] = ()
    remarks: tuple[str, ...] = ()
    held: bool = False
    replaces: Proposal | None = None  # the caller's pending proposal, which this text has taken into account

    @property
    def risky(self) -> bool:
        return any(finding.risky for finding in self.findings)


def judge(actor: Actor, now: Observed, draft: Draft) -> Verdict:
    policy, current = now.record.policy, now.snapshot.text
    if policy == Policy.FROZEN and draft.clearance is not Clearance.OVERRIDING:
        audit.record(actor.name, Action.REFUSAL, "A write to a frozen memory", now.record)
        raise Frozen("This memory is frozen, so no write is accepted. An admin can change its policy.")
    if draft.clearance is not Clearance.NONE:
        return Verdict(accept(draft.revise(now, current)))
    if policy != Policy.REVIEW and (policy == Policy.OPEN or not actor.uses_tools):
        return _weigh(actor, now, draft, current)

    pending = now.record.proposals.filter(
        status=ProposalStatus.PENDING, caller=_caller(actor, draft), session=draft.session
    ).last()
    verdict = _weigh(actor, now, draft, _with_proposal(current, pending, draft.seen) if pending else current)
    if policy == Policy.GUARDED and pending and verdict.risky:
        with suppress(Conflict, InvalidInput):  # a harmless write need not wait behind the held one
            alone = _weigh(actor, now, draft, current)
            if not alone.risky and alone.text != current:
                return replace(alone, remarks=(*alone.remarks, f"Your {pending} is still pending."))
    held = verdict.text != current and (policy == Policy.REVIEW or verdict.risky)
    return replace(verdict, held=held, replaces=pending)


def hold(actor: Actor, now: Observed, draft: Draft, verdict: Verdict) -> Proposal:
    older = verdict.replaces
    if older and (older.base, older.content) == (now.snapshot.text, verdict.text):
        return older
    with transaction.atomic():
        supersede(verdict)
        audit.record(actor.name, Action.PROPOSE, "A write was held for review", now.record)
        webhook.announce(now.record, "held", actor.name, verdict.findings)
        return now.record.proposals.create(
            base=now.snapshot.text,
            content=verdict.text,
            author=actor.name,
            source=actor.source,
            user=actor.user,
            caller=_caller(actor, draft),
            session=draft.session,
            note=draft.note,
            stored_findings=assessment.stored(verdict.findings),
            risk=risk_of(verdict.findings),
            # Its oldest lines have waited this long.
            created_at=older.created_at if older else timezone.now(),
        )


def supersede(verdict: Verdict) -> None:
    if verdict.replaces:
        older = Proposal.objects.filter(pk=verdict.replaces.pk, status=ProposalStatus.PENDING)
        older.update(status=ProposalStatus.SUPERSEDED, decided_at=timezone.now(), told=True)


def _caller(actor: Actor, draft: Draft) -> str:
    return draft.caller or f"person-{actor.user.pk if actor.user else ''}"


def _weigh(actor: Actor, now: Observed, draft: Draft, theirs: str) -> Verdict:
    current, text = now.snapshot.text, accept(draft.revise(now, theirs))
    text, remarks = pins.enforced(current, text) if actor.uses_tools else (text, [])
    findings = checks.brought_by(now.snapshot, current, text, assessment.rejected(now.record))
    return Verdict(text, tuple(assessment.undismissed(now.record, findings)), tuple(remarks))


def _with_proposal(current: str, proposal: Proposal, seen: str | None) -> str:
    """The proposal's additions are carried. A removal is not, if the caller has since been shown the line.

    Where it clashes with a later change, that change stands.
    """
    shown = set(split_lines(seen or ""))
    base = [
        row.text
        for row in diff(proposal.base, proposal.content).rows
        if row.old_number
        and not (row.kind is RowKind.REMOVED and row.counterpart is None and row.text in shown)
    ]
    return overlaid("".join(f"{line}\n" for line in base), current, proposal.content)
