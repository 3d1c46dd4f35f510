"""Approving, rejecting and withdrawing proposals, and who may do so."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial

from django.db import transaction
from django.db.models import Q, QuerySet

from memory.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from memory.core.merge import pins
from memory.core.merge.diff import Diff, diff
from memory.core.merge.three_way import merged_text, overlaid
from memory.core.store import saving
from memory.core.store.snapshot import Snapshot
from memory.core.text import accept, version_of
from memory.core.tools.seen import Seen
from memory.core.writes.changes import Change, Revised
from memory.models import Action, Caller, Proposal, ProposalStatus, Role
from memory.services import audit, decisions
from memory.services.access import OpenAgent
from memory.services.accounts import people
from memory.services.decisions import Decision
from memory.services.index import observing
from memory.services.review import rejections
from memory.services.writes import writing
from memory.services.writes.request import Clearance, WriteRequest

_MOST_NEWS = 20


@dataclass(frozen=True)
class _MergeProposal(Change):
    base: str
    text: str
    keep_pins: bool  # true for a text that only an agent wrote

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        text = merged_text(self.base, self.text, snapshot.text, layout=snapshot.layout)
        if not self.keep_pins:
            return Revised(text)
        text, notes = pins.enforced(snapshot.text, text, snapshot.layout)
        return Revised(text, notes=tuple(notes))


def of_agent(agent: OpenAgent) -> QuerySet[Proposal]:
    return agent.memory.proposals.order_by("-pk")


def changes_in(proposal: Proposal) -> Diff:
    return diff(proposal.base, proposal.content, proposal.memory.layout)


def find(agent: OpenAgent, proposal_id: int) -> Proposal:
    if proposal := of_agent(agent).filter(pk=proposal_id).first():
        return proposal
    raise NotFound(f"{agent.memory} has no proposal {proposal_id}.")


def approve(
    agent: OpenAgent,
    proposal_id: int,
    seen_version: str,
    *,
    edited: str | None = None,
    without: Collection[str] = (),
    reason: str = "",
) -> writing.Saved:
    """Merge a proposal into the file, once: as it is, as edited, or without some of its changes."""
    agent.require(Role.REVIEWER)
    proposal = find(agent, proposal_id)
    reason = rejections.checked_reason(reason)
    decisions.check_pending(proposal)
    _check_not_own(agent, proposal)
    _check_seen(proposal, seen_version)

    proposed = changes_in(proposal)
    text = proposal.content
    if edited is not None:
        text = accept(edited)
    elif without:
        text = proposed.without(without)
    altered = text != proposal.content
    decision = Decision(
        reviewer=agent.actor.name,
        proposal=proposal,
        reply=reason or ("It was edited first." if altered else ""),
        reason=reason,
        rejected_lines=tuple(set(proposed.added_lines()).difference(text.split("\n"))),
        accepted_lines=tuple(diff(proposal.base, text).added_lines()),
    )
    change = _MergeProposal(proposal.base, text, keep_pins=proposal.user is None and edited is None)
    note = f"{'Edited and approved' if altered else 'Approved'} by {agent.actor.name}"[:200]
    return writing.write(agent, WriteRequest(change, note, clearance=Clearance.APPROVED, decision=decision))


def reject(agent: OpenAgent, proposal_id: int, seen_version: str, reason: str) -> None:
    agent.require(Role.REVIEWER)
    if not (reason := rejections.checked_reason(reason)):
        raise InvalidInput("Give a reason. Whoever proposed the change is told it.")
    reviewer = agent.actor.name
    with _no_approval_under_way(agent), transaction.atomic():
        proposal = find(agent, proposal_id)
        decisions.check_pending(proposal)
        _check_seen(proposal, seen_version)
        decisions.close(proposal, ProposalStatus.REJECTED, by=reviewer, reply=reason)
        audit.record(reviewer, Action.DECIDE, f"Rejected {proposal}", agent.memory)
        added = diff(proposal.base, proposal.content).added_lines()
        decisions.remember_rejected(agent.memory, added, reason, reviewer)
        # Take the change out of the caller's base too. Otherwise the merge would drop a second try silently.
        for caller in agent.memory.callers.filter(session=proposal.session, key=proposal.caller):
            undo = partial(overlaid, proposal.content, proposal.base)
            caller.seen = Seen.load(caller.seen).changed_by(undo).dump()
            caller.save(update_fields=["seen"])


def withdraw(agent: OpenAgent, proposal: Proposal) -> bool:
    """Take back the actor's own proposal. False if it is no longer pending."""
    with _no_approval_under_way(agent), transaction.atomic():
        withdrawn = decisions.close(proposal, ProposalStatus.SUPERSEDED)
        if withdrawn:
            audit.record(agent.actor.name, Action.PROPOSE, f"Withdrew {proposal}", agent.memory)
    return withdrawn


def news_for(agent: OpenAgent, caller: Caller) -> list[Proposal]:
    """The caller's pending proposals, and decisions that are new to it. Also marks those as delivered."""
    # A stdio client gets a new key each time it starts, but should still hear of its earlier proposals.
    key = agent.actor.caller_key
    own = Q(caller__startswith=Caller.STDIO) if key.startswith(Caller.STDIO) else Q(caller=key)
    untold = agent.memory.proposals.filter(own, session=caller.session, told=False)
    news = list(untold.order_by("pk")[:_MOST_NEWS])
    if decided := [proposal.pk for proposal in news if proposal.status != ProposalStatus.PENDING]:
        Proposal.objects.filter(pk__in=decided).update(told=True)
    return news


def describe(proposal: Proposal) -> dict[str, object]:
    return {
        "id": proposal.pk,
        "status": proposal.status,
        "author": proposal.author,
        "created_at": proposal.created_at.isoformat(),
        "version": version_of(proposal.content),
        "content": proposal.content,
        "findings": [finding.describe() for finding in proposal.findings],
        "decided_by": proposal.decided_by or None,
        "reason": proposal.reason,
    }


def _check_not_own(agent: OpenAgent, proposal: Proposal) -> None:
    """Someone who works alone may approve their own proposal, since nobody else could."""
    if proposal.user and proposal.user == agent.actor.user and people.has_teammates():
        audit.record(agent.actor.name, Action.REFUSAL, f"Approving their own {proposal}", agent.memory)
        raise Forbidden("Nobody approves their own proposal. Ask a teammate to review it.")


def _check_seen(proposal: Proposal, seen_version: str) -> None:
    if seen_version != version_of(proposal.content):
        raise Conflict("This proposal is not the text that you saw. Look at it again.")


@contextmanager
def _no_approval_under_way(agent: OpenAgent) -> Iterator[None]:
    """Wait for a running approval, and finish one whose process died."""
    location = agent.snapshot.location
    # Taking the lock would create a deleted agent's folder again.
    with nullcontext() if agent.record.gone else saving.locked(location):
        observing.observe(location)
        yield
