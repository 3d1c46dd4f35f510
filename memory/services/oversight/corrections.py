"""Correcting or removing one fact across agents, and undoing that as one action."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils import timezone

from memory.core.errors import Conflict, InvalidInput, NotFound, WunderlandError
from memory.core.merge.diff import Diff, diff
from memory.core.text import accept, pattern_for, version_of
from memory.core.tools.workspace import Status
from memory.models import Action, Correction, CorrectionResult, Proposal, ProposalStatus, Version
from memory.services import audit
from memory.services.access import Actor
from memory.services.agents import fleet, history, opening
from memory.services.oversight import search
from memory.services.writes import writing

MOST_AGENTS = 200

_UNDONE, _WITHDRAWN, _PROPOSED = "Undone", "Withdrawn", "Undoing it is proposed"


@dataclass(frozen=True)
class Planned:
    version: Version
    diff: Diff


def plan(actor: Actor, phrase: str, replacement: str) -> list[Planned]:
    """With no replacement, each line that has the phrase goes."""
    if not phrase.strip():
        raise InvalidInput("Type the text to correct.")
    versions = search.versions_with(actor, phrase)[:MOST_AGENTS]
    planned = (
        Planned(each, diff(each.text.content, _corrected(each, phrase, replacement))) for each in versions
    )
    return [each for each in planned if each.diff.changed]


def apply(actor: Actor, phrase: str, replacement: str, seen: Iterable[tuple[int, int]]) -> Correction:
    """`seen` has each chosen agent's record id, and the number of the version that was previewed."""
    if not phrase.strip() or actor.user is None:
        raise InvalidInput("Type the text to correct.")
    correction, numbers = Correction.objects.create(user=actor.user), dict(seen)
    for record in fleet.visible(actor).filter(pk__in=numbers):
        result = CorrectionResult(correction=correction, agent=record)
        try:
            agent = opening.open_record(record, actor)
            if record.proposals.filter(status=ProposalStatus.PENDING, user=actor.user).exists():
                raise Conflict("You have a proposal waiting on it, which an undo could not tell from this.")
            base = history.numbered(agent, numbers[record.pk])
            text = _corrected(base, phrase, replacement)
            saved = writing.save(agent, text, base_version=base.text_id, note=str(correction).capitalize())
        except WunderlandError as error:
            result.outcome = f"Not changed. {error}"
        else:
            result.outcome, result.proposal_id = saved.status.capitalize(), saved.proposal_id
            if saved.status in (Status.SAVED, Status.MERGED):
                result.version = history.versions(agent).filter(text_id=saved.version).first()
        result.save()
    return correction


def own(actor: Actor) -> QuerySet[Correction]:
    return Correction.objects.filter(user=actor.user).order_by("-pk")


def results(actor: Actor, correction_id: int) -> tuple[Correction, QuerySet[CorrectionResult]]:
    correction = own(actor).filter(pk=correction_id).first()
    if correction is None:
        raise NotFound("You have made no such correction.")
    visible = correction.results.filter(agent__in=fleet.visible(actor))
    return correction, visible.select_related("agent").order_by("pk")


def undo(actor: Actor, correction_id: int) -> None:
    """Later changes are kept. A proposal that still waits is withdrawn."""
    correction, found = results(actor, correction_id)
    if not own(actor).filter(pk=correction.pk, undone=False).update(undone=True):
        raise Conflict("This correction is already undone.")
    for result in found.exclude(outcome__in=(_UNDONE, _WITHDRAWN, _PROPOSED)):
        try:
            result.outcome = _undo_one(actor, result) or result.outcome
        except WunderlandError as error:
            result.outcome = f"Not undone. {error}"
            own(actor).filter(pk=correction.pk).update(undone=False)  # so that it can be tried again
        result.save()


def _undo_one(actor: Actor, result: CorrectionResult) -> str:
    agent = opening.open_record(result.agent, actor)
    waiting = Proposal.objects.filter(pk=result.proposal_id or 0, status=ProposalStatus.PENDING)
    if waiting.update(status=ProposalStatus.SUPERSEDED, decided_at=timezone.now()):
        audit.record(actor.name, Action.PROPOSE, f"Withdrew proposal {result.proposal_id}", agent.record)
        return _WITHDRAWN
    if result.version:
        before = history.numbered(agent, result.version.number - 1).text.content
        after = result.version.text.content
    elif result.proposal and result.proposal.status == ProposalStatus.APPROVED:
        before, after = result.proposal.base, result.proposal.content
    elif result.proposal and result.proposal.status == ProposalStatus.SUPERSEDED:
        raise Conflict(
            "It has become part of a later proposal of yours. Correct it back on the agent's page."
        )
    else:
        return ""
    saved = writing.save(
        agent, before, base_version=version_of(after), base_text=after, note=f"Undid {result.correction}"
    )
    return _PROPOSED if saved.proposal_id else _UNDONE


def _corrected(version: Version, phrase: str, replacement: str) -> str:
    pattern, text = pattern_for(phrase), version.text.content
    if new := accept(replacement, "The replacement"):
        return pattern.sub(lambda _: new, text)
    return "\n".join(line for line in text.split("\n") if not pattern.search(line))
