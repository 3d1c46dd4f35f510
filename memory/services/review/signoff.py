"""Reviewing changes that are in the file already: signing them off, or reverting them."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import InvalidInput, Outdated, WunderlandError
from memory.core.findings import checks
from memory.core.merge.clashes import Side
from memory.core.merge.diff import ALL, Diff, diff
from memory.core.messages import plural
from memory.core.text import version_of
from memory.core.writes.changes import Revert
from memory.core.writes.result import WriteStatus
from memory.models import Action, MemoryRecord, Role
from memory.services import audit, decisions
from memory.services.access import OpenAgent
from memory.services.agents import history, open_agents
from memory.services.decisions import Decision
from memory.services.history import baseline
from memory.services.index import assessment, catch_up
from memory.services.review import rejections
from memory.services.writes import write_path
from memory.services.writes.request import Clearance, WriteRequest


@dataclass(frozen=True)
class Choice:
    """The net change of one memory as a reviewer saw it, and the parts that they want reverted."""

    agent: OpenAgent
    since: int | None  # the baseline's number, or 0 for a new file. None if the form does not say
    number: int  # of the latest version
    reverted: Collection[str] = ()
    accepted_version: str = ""  # the digest of the diff's old side


@dataclass(frozen=True)
class Decided:
    """What came of a `Choice`."""

    agent: OpenAgent  # with its file as it is afterwards
    reverted: int = 0  # how many changes were reverted
    signed_off: bool = False  # whether any change was signed off
    failure: str = ""  # why its file was not written, although an earlier one was


def net_change(memory: MemoryRecord) -> Diff:
    """From what has been accepted to the latest version."""
    return diff(baseline.accepted(memory), memory.head.text.content if memory.head else "", memory.layout)


def decide(
    choices: Sequence[Choice], reason: str = "", sides: Mapping[str, Side] | None = None
) -> list[Decided]:
    """Revert the chosen changes to the memories of one agent, and sign off the rest.

    All is checked before any file is written, so that a `Conflict` leaves them all as they are.
    """
    choices[0].agent.require(Role.REVIEWER)
    reason = rejections.checked_reason(reason)
    if reason and not any(choice.reverted for choice in choices):
        raise InvalidInput(
            "You gave a reason to revert, but ticked nothing, so nothing was done. "
            "Tick what to revert, press “Revert all”, or clear the reason to sign off."
        )
    with one_reviewer_at_a_time(choices[0].agent):
        catch_up.check_exists(choices[0].agent.memory)
        choices = [replace(choice, agent=open_agents.reopened(choice.agent)) for choice in choices]
        for choice in choices:
            _check_still_waits(choice)
        reverts = [_planned(choice, reason, sides or {}) if choice.reverted else None for choice in choices]
        outcomes = []
        for choice, revert in zip(choices, reverts, strict=True):
            try:
                outcomes.append(_carry_out(choice, revert))
            except WunderlandError as error:
                if not outcomes:
                    raise
                outcomes.append(Decided(choice.agent, failure=str(error)))
    return outcomes


def revert_version(
    agent: OpenAgent, number: int, reason: str = "", sides: Mapping[str, Side] | None = None
) -> write_path.Saved:
    """Revert one version's change, and keep what came after it."""
    agent.require(Role.REVIEWER)
    reason = rejections.checked_reason(reason)
    with one_reviewer_at_a_time(agent):
        catch_up.check_exists(agent.memory)
        agent = open_agents.reopened(agent)
        version = history.numbered(agent, number)
        is_new = number == 1 and agent.memory.baseline is None
        old = baseline.accepted(agent.memory) if is_new else history.numbered(agent, number - 1).text.content
        waits = baseline.undecided(agent.memory).filter(number=number).exists()
        revert = _revert(Choice(agent, number - 1, number, [ALL]), old, reason, sides or {}, waits=waits)
        saved = write_path.write(agent, revert.request)
        with assessment.reassessing(saved.agent.memory, saved.agent.snapshot) as memory:
            memory.flags.filter(version=version).delete()
            audit.record(agent.actor.name, Action.DECIDE, f"Reverted version {number}", memory)
    return saved


def one_reviewer_at_a_time(agent: OpenAgent) -> AbstractContextManager[None]:
    """The lock for a decision, which spans several files and commits.

    It is in the data folder, so that a sign-off works on an agent's folder that is read-only.
    """
    return files.locked(environment().data_dir / f"review-{agent.record.pk}")


def _check_still_waits(choice: Choice) -> None:
    """Raise `Outdated` if someone has decided this change already. The first decision stands."""
    memory = choice.agent.memory
    history.numbered(choice.agent, choice.number)
    signed_off = baseline.number(memory)
    waits = signed_off < choice.number
    if signed_off == choice.number:  # then only findings wait, or what a partial revert left
        waits = (
            (memory.unreviewed and memory.head == memory.baseline)
            or any(finding.key not in memory.signed_off_findings for finding in memory.findings)
            or memory.flags.filter(version__number__lte=choice.number).exists()
        )
    was_reverted = memory.versions.filter(number__gt=choice.number, undoes_waiting=True).exists()
    if not waits or was_reverted or choice.since not in (None, signed_off):
        raise Outdated(f"Nothing was done, because {_what_came_first(memory)}.")


def _what_came_first(memory: MemoryRecord) -> str:
    """Why the change that a page showed no longer waits: someone decided it, or it was cancelled out."""
    version = memory.baseline
    since = version.created_at if version else None
    person = decisions.last_decider(memory, "Signed off version|Reverted|Approved|Dismissed", since)
    if not person and version and version.decided and version.by_reviewer:
        person = version.author
    if person:
        return f"{person} has already reviewed this change to {memory.title}"
    return f"a later write has already undone this change to {memory.title}"


@dataclass(frozen=True)
class _Revert:
    text: str  # the version that was seen, without the changes that are reverted
    request: WriteRequest
    reverted: int
    accepted: int


def _planned(choice: Choice, reason: str, sides: Mapping[str, Side]) -> _Revert:
    """Work out a revert and check that it applies. Its ticks refer to the diff that the reviewer saw."""
    agent = choice.agent
    memory = agent.memory
    old = baseline.accepted(memory)
    if choice.accepted_version not in ("", version_of(old)):
        old = memory.baseline.text.content if memory.baseline else ""
        if choice.accepted_version != version_of(old):
            raise Outdated(f"Nothing was done, because a reviewer has changed {memory.title} meanwhile.")
    revert = _revert(replace(choice, since=baseline.number(memory)), old, reason, sides, waits=True)
    revert.request.change.apply(agent.snapshot, agent.snapshot.text)
    return revert


def _revert(choice: Choice, old: str, reason: str, sides: Mapping[str, Side], *, waits: bool) -> _Revert:
    agent = choice.agent
    seen = history.numbered(agent, choice.number)
    if seen.deleted and agent.snapshot.has_file:
        raise Outdated(f"{agent.memory.title} has been written again since it was deleted. Look at it again.")
    changes = diff(old, seen.text.content, agent.snapshot.layout)
    had_no_file = not choice.since or history.numbered(agent, choice.since).deleted
    text = changes.without(choice.reverted)
    text = text if text.strip() or not had_no_file else ""
    decision = Decision(
        agent.actor.name,
        reason=reason,
        rejected_lines=tuple(changes.added_lines(choice.reverted)),
        kept_lines=tuple(changes.removed_lines(choice.reverted)),
        undoes_waiting=waits,
    )
    request = WriteRequest(
        Revert(text, seen.text_id, seen.text.content, sides),
        f"Reverted lines of version {seen.number}",
        clearance=Clearance.OVERRIDING,
        decision=decision,
        removes_file=had_no_file,
    )
    ids = changes.change_ids or ({ALL} if changes.changed else set())
    accepted = set() if ALL in choice.reverted else ids.difference(choice.reverted)
    return _Revert(text, request, len(ids - accepted), len(accepted))


def _carry_out(choice: Choice, revert: _Revert | None) -> Decided:
    """The file is written first. After a crash, what was to be signed off still waits."""
    if revert is None:
        _accept(choice, choice.agent, None, f"Signed off version {choice.number}")
        return Decided(choice.agent, signed_off=True)
    if not revert.reverted:  # it has only findings, and a revert does not sign those off
        return Decided(choice.agent)
    saved = write_path.write(choice.agent, revert.request)
    rest = ", and signed off the rest" if revert.accepted else ""
    detail = f"Reverted {plural(revert.reverted, 'change')} up to version {choice.number}{rest}"
    _accept(choice, saved.agent, revert.text, detail)
    is_unchanged = saved.status is WriteStatus.UNCHANGED and saved.agent.snapshot.has_file
    return Decided(saved.agent, 0 if is_unchanged else revert.reverted, bool(revert.accepted))


def _accept(choice: Choice, agent: OpenAgent, text: str | None, detail: str) -> None:
    """Accept the version that was seen, or `text` in its place. `detail` is for the audit log."""
    number = choice.number
    version = history.numbered(agent, number)
    found = checks.in_text(agent.snapshot, version.text.content if text is None else text)
    found = [*found, *assessment.stored_across(agent.memory)]
    if agent.snapshot.error and version == agent.memory.head:
        found = [*found, *assessment.in_file(agent.memory, agent.snapshot)]
    if ALL in choice.reverted:  # nothing is signed off, so a secret that the file has now still waits
        found = [finding for finding in found if not finding.risky]
    later_decisions = agent.memory.versions.filter(number__gt=number, decided=True)
    while True:
        decided = later_decisions.count()
        signed = MemoryRecord.objects.get(pk=agent.memory.pk)
        baseline.move_to(signed, version, text)
        with assessment.reassessing(agent.memory, agent.snapshot) as memory:
            if later_decisions.count() != decided:
                continue  # a reviewer has saved or approved something meanwhile, which must be taken in too
            if baseline.number(memory) <= number:
                memory.baseline = version
                memory.accepted_text = signed.accepted_text
                memory.flags.filter(version__number__lte=number).delete()
            memory.signed_off_findings = sorted({*memory.signed_off_findings, *(each.key for each in found)})
            memory.waiting_since = None
            audit.record(agent.actor.name, Action.DECIDE, detail, memory)
        return
