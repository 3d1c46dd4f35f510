"""Correcting or removing one fact across agents, and undoing that as one action."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, replace

from django.db.models import Count, Q, QuerySet

from memory.core.errors import Conflict, InvalidInput, NotFound, Outdated, WunderlandError
from memory.core.markdown.phrases import replaced
from memory.core.merge.diff import Diff, diff
from memory.core.text import accept, folded, version_of
from memory.core.writes.changes import Revert
from memory.core.writes.result import WriteStatus
from memory.models import (
    Correction,
    CorrectionResult,
    CorrectionState,
    MemoryRecord,
    Policy,
    Proposal,
    ProposalStatus,
    Role,
    Source,
    Version,
)
from memory.services import access, purged_text
from memory.services.access import Actor
from memory.services.agents import fleet, history, open_agents
from memory.services.oversight import search
from memory.services.review import proposals
from memory.services.writes import write_path
from memory.services.writes.request import WriteRequest

MOST_MEMORIES = 200

_UNTOUCHED = (CorrectionState.FAILED, CorrectionState.UNCHANGED)
_TAKEN_BACK = (CorrectionState.UNDONE, CorrectionState.WITHDRAWN, CorrectionState.UNDO_PENDING)


@dataclass(frozen=True)
class Planned:
    version: Version
    diff: Diff
    obstacle: str  # why the actor cannot change this memory, if so


def plan(actor: Actor, phrase: str, replacement: str) -> list[Planned]:
    """What a correction would change. With no replacement, it removes each line that has the phrase."""
    if not phrase.strip():
        raise InvalidInput("Type the text to correct.")
    versions = search.versions_with(actor, phrase)[:MOST_MEMORIES]
    found = fleet.visible(actor, Role.EDITOR).filter(pk__in=[each.memory.agent_id for each in versions])
    editable = set(found.values_list("pk", flat=True))
    waiting = Proposal.objects.filter(status=ProposalStatus.PENDING, user=actor.user)
    with_own_proposal = set(waiting.values_list("memory", flat=True))
    planned = []
    for version in versions:
        obstacle = obstacle_in(version.memory, editable)
        if not obstacle and version.memory_id in with_own_proposal:
            obstacle = "You have a pending proposal here. Have it approved or rejected first."
        change = diff(version.text.content, _corrected(version, phrase, replacement))
        if change.changed:
            planned.append(Planned(version, change, obstacle))
    return planned


def obstacle_in(memory: MemoryRecord, editable: Container[int]) -> str:
    """Why the memory cannot be corrected, or "". `editable` has the ids of the agents that one may edit."""
    if memory.agent_id not in editable:
        return "You may only view this agent."
    if memory.is_rules:
        return "These are a project's rules. Change them in git."
    if memory.agent.policy == Policy.FROZEN:
        return "This agent is frozen."
    return ""


def apply(actor: Actor, phrase: str, replacement: str, seen: Iterable[tuple[int, int]]) -> Correction:
    """Apply a correction. `seen` has each chosen memory's id, and the number of its previewed version."""
    access.require_a_role(actor, "A correction")
    if not phrase.strip() or actor.user is None:
        raise InvalidInput("Type the text to correct.")
    purged_text.refuse_purged(accept(replacement, "The replacement"))
    correction = Correction.objects.create(
        user=actor.user, phrase=purged_text.scrubbed(accept(phrase, "The text")), replacement=replacement
    )
    _carry_out(actor, correction, dict(seen), lambda version: _corrected(version, phrase, replacement))
    return correction


def retire(
    actor: Actor, rule: str, numbers: Mapping[int, int], without: Callable[[Version], str]
) -> Correction:
    """Remove the copies of a project's rule. `numbers` maps each memory's id to its previewed version."""
    if actor.user is None:
        raise InvalidInput("Only a person can retire lines. Sign in.")
    correction = Correction.objects.create(user=actor.user, phrase=purged_text.scrubbed(rule), retires=True)
    _carry_out(actor, correction, numbers, without)
    return correction


def _carry_out(
    actor: Actor, correction: Correction, numbers: Mapping[int, int], corrected: Callable[[Version], str]
) -> None:
    note = (
        f"Retired a copy of a rule, in {correction}" if correction.retires else str(correction).capitalize()
    )
    for memory in fleet.visible_memories(actor).filter(pk__in=numbers).order_by("pk"):
        result = CorrectionResult(correction=correction, memory=memory)
        try:
            agent = open_agents.open_memory(memory, replace(actor, source=Source.CORRECTION))
            if memory.proposals.filter(status=ProposalStatus.PENDING, user=actor.user).exists():
                raise Conflict(
                    "You have a pending proposal on this agent. Have it approved or rejected first, so that "
                    "this correction can be undone separately."
                )
            base = history.numbered(agent, numbers[memory.pk])
            saved = write_path.save(agent, corrected(base), base_version=base.text_id, note=note)
        except WunderlandError as error:
            result.state = CorrectionState.FAILED
            result.error = str(error)
        else:
            result.state = CorrectionState(saved.status)
            result.proposal_id = saved.proposal_id
            if saved.status in (WriteStatus.SAVED, WriteStatus.MERGED):
                result.version = history.versions(agent).filter(text_id=saved.version).first()
        result.save()


def own(actor: Actor) -> QuerySet[Correction]:
    return Correction.objects.filter(user=actor.user).order_by("-pk")


def past(actor: Actor) -> QuerySet[Correction]:
    """The actor's corrections, each with counts of its results."""
    return own(actor).annotate(
        reached=Count("results", filter=~Q(results__state__in=_UNTOUCHED)),
        failed=Count("results", filter=Q(results__state=CorrectionState.FAILED)),
        not_undone=Count("results", filter=Q(results__state=CorrectionState.UNDO_FAILED)),
        undo_pending=Count("results", filter=Q(results__state=CorrectionState.UNDO_PENDING)),
    )


def results(actor: Actor, correction_id: int) -> tuple[Correction, QuerySet[CorrectionResult]]:
    correction = own(actor).filter(pk=correction_id).first()
    if correction is None:
        raise NotFound("You have made no such correction.")
    visible = correction.results.filter(memory__agent__in=fleet.visible(actor))
    return correction, visible.select_related("memory__agent").order_by("pk")


def undo(actor: Actor, correction_id: int) -> None:
    """Undo a correction in each memory, and keep later changes. A pending proposal is withdrawn."""
    correction, _ = results(actor, correction_id)
    if not own(actor).filter(pk=correction.pk, undone=False).update(undone=True):
        raise Outdated("This correction is already undone.")
    for result in correction.results.exclude(state__in=(*_TAKEN_BACK, *_UNTOUCHED)).order_by("pk"):
        try:
            if state := _undo_one(actor, result):
                result.state = state
                result.error = ""
        except WunderlandError as error:
            result.state = CorrectionState.UNDO_FAILED
            result.error = str(error)
            own(actor).filter(pk=correction.pk).update(undone=False)  # so that it can be tried again
        result.save()


def _undo_one(actor: Actor, result: CorrectionResult) -> CorrectionState | None:
    """Undo the correction in one memory. Returns None if it had changed nothing there."""
    agent = open_agents.open_memory(result.memory, replace(actor, source=Source.CORRECTION))
    proposal = result.proposal
    if proposal and proposal.revisions.exists() and proposal.status != ProposalStatus.REJECTED:
        raise Conflict(
            f"You have revised {proposal} since this correction. Change the text back on the agent's page."
        )
    if proposal and proposal.status == ProposalStatus.PENDING:
        if proposals.withdraw(agent, proposal):
            return CorrectionState.WITHDRAWN
        proposal.refresh_from_db()  # it was decided just now
    if result.version:
        before = history.numbered(agent, result.version.number - 1).text.content
        after = result.version.text.content
    elif proposal and proposal.status == ProposalStatus.APPROVED:
        before, after = proposal.base, proposal.content
    elif proposal and proposal.status == ProposalStatus.SUPERSEDED and not proposal.decided_by:
        raise Conflict(
            "This correction is now part of a later proposal of yours. Change the text back on the agent's "
            "page."
        )
    else:
        return None
    change = Revert(before, version_of(after), after)
    saved = write_path.write(agent, WriteRequest(change, f"Undid {result.correction}"))
    return CorrectionState.UNDO_PENDING if saved.proposal_id else CorrectionState.UNDONE


def _corrected(version: Version, phrase: str, replacement: str) -> str:
    text = version.text.content
    if new := accept(replacement, "The replacement"):
        return replaced(phrase, new, text)
    return "\n".join(line for line in text.split("\n") if folded(phrase) not in folded(line))
