"""Reviewing changes that are in the file already: signing them off, or reverting them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from memory.core.errors import Conflict, InvalidInput
from memory.core.findings import checks
from memory.core.merge.clashes import Side
from memory.core.merge.diff import ALL, Diff, diff
from memory.core.text import version_of
from memory.core.writes.changes import Replace
from memory.models import Action, MemoryRecord, Role
from memory.services import audit
from memory.services.access import OpenAgent
from memory.services.agents import history
from memory.services.decisions import Decision
from memory.services.index import assessment, baseline
from memory.services.review import rejections
from memory.services.writes import writing
from memory.services.writes.request import Clearance, WriteRequest


@dataclass(frozen=True)
class Choice:
    """The net change of one memory as a reviewer saw it, and the parts that they want undone."""

    agent: OpenAgent
    since: int  # the baseline's number, or 0 for a new file
    number: int  # of the latest version
    reverted: Collection[str] = ()
    accepted_version: str = ""  # the digest of the diff's old side


@dataclass(frozen=True)
class _Revert:
    text: str  # the version that was seen, without the changes that are undone
    request: WriteRequest


def net_change(memory: MemoryRecord) -> Diff:
    """From what has been accepted to the latest version."""
    return diff(baseline.accepted(memory), memory.head.text.content if memory.head else "", memory.layout)


def sign_off(agent: OpenAgent, number: int, text: str | None = None) -> None:
    """Accept the version that the reviewer saw, or `text` in its place. Later changes stay in the inbox."""
    agent.require(Role.REVIEWER)
    version = history.numbered(agent, number)
    later_decisions = agent.memory.versions.filter(number__gt=number, decided=True)
    while True:
        decided = later_decisions.count()
        signed = MemoryRecord.objects.get(pk=agent.memory.pk)
        baseline.move_to(signed, version, text)
        found = checks.in_text(agent.snapshot, baseline.accepted(signed))
        if agent.snapshot.error and version == signed.head:
            found = [*found, *assessment.in_file(signed, agent.snapshot)]
        with assessment.reassessing(agent.memory, agent.snapshot) as memory:
            if later_decisions.count() != decided:
                continue  # another reviewer has decided something meanwhile, which must be taken in too
            if memory.baseline is None or memory.baseline.number <= number:
                memory.baseline = version
                memory.accepted_text = signed.accepted_text
                memory.signed_off_findings = [finding.key for finding in found]
                memory.waiting_since = None
                memory.flags.filter(version__number__lte=number).delete()
            audit.record(agent.actor.name, Action.DECIDE, f"Signed off version {number}", memory)
        return


def decide(choices: Sequence[Choice], reason: str = "", sides: Mapping[str, Side] | None = None) -> None:
    """Undo the chosen changes, and sign off the rest.

    Every revert is tried before any is written, so that a `MergeConflict` leaves all the files as they are.
    """
    reverts = [_planned(choice, reason, sides or {}) for choice in choices]
    for choice, revert in zip(choices, reverts, strict=True):
        if revert is None:
            sign_off(choice.agent, choice.number)
        else:
            sign_off(writing.write(choice.agent, revert.request).agent, choice.number, revert.text)


def revert_version(
    agent: OpenAgent, number: int, reason: str = "", sides: Mapping[str, Side] | None = None
) -> writing.Saved:
    """Undo one version's change, and keep what came after it."""
    agent.require(Role.REVIEWER)
    version = history.numbered(agent, number)
    is_new = number == 1 and agent.memory.baseline is None
    earlier = baseline.accepted(agent.memory) if is_new else history.numbered(agent, number - 1).text.content
    changes = diff(earlier, version.text.content, agent.snapshot.layout)
    saved = writing.write(
        agent, _revert(Choice(agent, number - 1, number, [ALL]), changes, reason, sides or {}).request
    )
    with assessment.reassessing(saved.agent.memory, saved.agent.snapshot) as memory:
        memory.flags.filter(version=version).delete()
        audit.record(agent.actor.name, Action.DECIDE, f"Reverted version {number}", memory)
    return saved


def _planned(choice: Choice, reason: str, sides: Mapping[str, Side]) -> _Revert | None:
    agent = choice.agent
    agent.require(Role.REVIEWER)
    seen = history.numbered(agent, choice.number)
    if not choice.reverted:
        return None
    revert = _revert(choice, diff(_old_side(choice), seen.text.content, agent.snapshot.layout), reason, sides)
    revert.request.change.apply(agent.snapshot, agent.snapshot.text)
    return revert


def _old_side(choice: Choice) -> str:
    """The text that the reviewer's diff started from, which the ids of its changes depend on."""
    memory = choice.agent.memory
    texts = []
    if choice.since == (memory.baseline.number if memory.baseline else 0):
        texts.append(baseline.accepted(memory))
    texts.append(history.numbered(choice.agent, choice.since).text.content if choice.since else "")
    for text in texts:
        if choice.accepted_version in ("", version_of(text)):
            return text
    raise Conflict(f"Another decision on {memory} came first, so nothing was reverted. Look at it again.")


def _revert(choice: Choice, changes: Diff, reason: str, sides: Mapping[str, Side]) -> _Revert:
    agent = choice.agent
    seen = history.numbered(agent, choice.number)
    if seen.deleted and agent.snapshot.has_file:
        raise InvalidInput("The file has been written again since it was deleted. Restore a version instead.")
    had_no_file = choice.since == 0 or history.numbered(agent, choice.since).deleted
    text = changes.without(choice.reverted)
    text = text if text.strip() or not had_no_file else ""
    decision = Decision(
        agent.actor.name,
        reason=rejections.checked_reason(reason),
        rejected_lines=tuple(changes.added_lines(choice.reverted)),
        kept_lines=tuple(changes.removed_lines(choice.reverted)),
    )
    request = WriteRequest(
        Replace(text, seen.text_id, seen.text.content, sides),
        f"Reverted lines of version {seen.number}",
        clearance=Clearance.OVERRIDING,
        decision=decision,
        removes_file=had_no_file,
    )
    return _Revert(text, request)
