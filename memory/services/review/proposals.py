"""Deciding on held writes, and telling the agent."""

from collections.abc import Collection
from contextlib import nullcontext

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from memory.core import files
from memory.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from memory.core.merge import pins
from memory.core.merge.diff import diff
from memory.core.merge.three_way import merged_text, overlaid
from memory.core.store import links
from memory.core.text import accept, version_of
from memory.models import Action, Caller, Proposal, ProposalStatus, Role
from memory.services import audit
from memory.services.access import OpenAgent
from memory.services.accounts import people
from memory.services.index import observing
from memory.services.index.observing import Observed
from memory.services.prepared import prepared
from memory.services.review import rejections
from memory.services.writes import writing
from memory.services.writes.policy import Clearance, Draft

_MOST_NEWS = 20


def of_agent(agent: OpenAgent) -> QuerySet[Proposal]:
    return agent.record.proposals.order_by("-pk")


def find(agent: OpenAgent, proposal_id: int) -> Proposal:
    if proposal := of_agent(agent).filter(pk=proposal_id).first():
        return proposal
    raise NotFound(f"{agent.id} has no proposal {proposal_id}.")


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
    proposal, reason = find(agent, proposal_id), rejections.checked_reason(reason)
    if proposal.user and proposal.user == agent.actor.user and people.has_teammates():
        audit.record(agent.actor.name, Action.REFUSAL, f"Approving their own {proposal}", agent.record)
        raise Forbidden("Nobody approves their own proposal. Ask a teammate to review it.")
    changes = diff(proposal.base, proposal.content)
    text = accept(edited) if edited is not None else changes.without(without) if without else proposal.content

    remarks: list[str] = []

    def revise(now: Observed, current: str) -> str:
        _check_open(find(agent, proposal_id), seen_version)
        merged = merged_text(proposal.base, text, current)
        if proposal.user is None and edited is None:
            merged, remarks[:] = pins.enforced(current, merged)
        if merged == current:  # there will be no write to carry the decision
            _decide(proposal, ProposalStatus.APPROVED, agent.actor.name)
        return merged

    altered = text != proposal.content
    note = f"{'Edited and approved' if altered else 'Approved'} by {agent.actor.name}"
    saved = writing.write(agent, Draft(revise, note[:200], clearance=Clearance.APPROVED, approves=proposal))
    told = " ".join([reason or ("It was edited first." if altered else ""), *remarks]).strip()
    Proposal.objects.filter(pk=proposal.pk).update(reason=told)
    rejections.remember(agent, set(changes.added_lines()).difference(text.split("\n")), reason)
    audit.record(agent.actor.name, Action.DECIDE, f"Approved {proposal}", agent.record)
    rejections.withdraw(agent, diff(proposal.base, text).added_lines())
    return saved


def reject(agent: OpenAgent, proposal_id: int, seen_version: str, reason: str) -> None:
    agent.require(Role.REVIEWER)
    if not (reason := rejections.checked_reason(reason)):
        raise InvalidInput("Give a reason. Whoever proposed the change is told it.")
    location, gone = agent.snapshot.location, agent.record.gone
    no_approval_under_way = nullcontext() if gone else files.locked(links.memory_target(location))
    with no_approval_under_way:
        observing.observe(location, listed=not gone)
        with transaction.atomic():
            proposal = find(agent, proposal_id)
            _check_open(proposal, seen_version)
            _decide(proposal, ProposalStatus.REJECTED, agent.actor.name, reason)
            audit.record(agent.actor.name, Action.DECIDE, f"Rejected {proposal}", agent.record)
            rejections.remember(agent, diff(proposal.base, proposal.content).added_lines(), reason)
            # If the caller's base kept a change that never happened, a retry would vanish in the merge.
            for caller in agent.record.callers.filter(session=proposal.session, key=proposal.caller):
                if caller.seen is not None:
                    caller.seen = overlaid(proposal.content, proposal.base, caller.seen)
                    caller.save(update_fields=["seen"])


def news_for(agent: OpenAgent, caller: Caller) -> list[Proposal]:
    """The caller's pending proposals, and the decided ones that it has not heard of. Now it has."""
    if caller.over_stdio:
        news = _untold_over_stdio(agent.record.pk, caller.session)
    else:
        news = _untold(agent.record.pk, caller.session, caller.key)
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


def _check_open(proposal: Proposal, seen_version: str) -> None:
    if proposal.status != ProposalStatus.PENDING:
        by = f" by {proposal.decided_by}" if proposal.decided_by else ""
        raise Conflict(f"This proposal was already {proposal.status}{by}, so nothing was done.")
    if seen_version != version_of(proposal.content):
        raise Conflict("This proposal is not the text that you saw. Look at it again.")


def _decide(proposal: Proposal, outcome: ProposalStatus, reviewer: str, reason: str = "") -> None:
    Proposal.objects.filter(pk=proposal.pk).update(
        status=outcome, decided_by=reviewer, decided_at=timezone.now(), reason=reason
    )


@prepared
def _untold(agent_id: int, session: str, caller: str) -> QuerySet[Proposal]:
    return _untold_of(agent_id, session, Q(caller=caller))


@prepared
def _untold_over_stdio(agent_id: int, session: str) -> QuerySet[Proposal]:
    """A client that starts again is another caller, but should hear of its earlier proposals."""
    return _untold_of(agent_id, session, Q(caller__startswith=Caller.STDIO))


def _untold_of(agent_id: int, session: str, callers: Q) -> QuerySet[Proposal]:
    untold = Proposal.objects.filter(callers, agent=agent_id, session=session, told=False)
    return untold.order_by("pk")[:_MOST_NEWS]
