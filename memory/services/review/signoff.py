"""Reviewing changes that are in the file already: signing them off, or reverting them."""

from collections.abc import Collection

from memory.core.errors import InvalidInput
from memory.core.findings import checks
from memory.core.merge.diff import Diff, diff
from memory.core.writes.changes import Replace
from memory.models import Action, MemoryRecord, Role, Version
from memory.services import audit
from memory.services.access import OpenAgent
from memory.services.agents import history
from memory.services.decisions import Decision
from memory.services.index import assessment
from memory.services.review import rejections
from memory.services.writes import writing
from memory.services.writes.request import Clearance, WriteRequest


def net_change(memory: MemoryRecord) -> Diff:
    """From the version that was last signed off to the latest."""
    old, new = (version.text.content if version else "" for version in (memory.baseline, memory.head))
    return diff(old, new, memory.layout)


def sign_off(agent: OpenAgent, number: int) -> None:
    """Accept the memory as it was in the version that the reviewer saw. Later changes stay in the inbox."""
    agent.require(Role.REVIEWER)
    version = history.numbered(agent, number)
    keys = [finding.key for finding in checks.in_text(agent.snapshot, version.text.content)]
    with assessment.reassessing(agent.memory, agent.snapshot) as memory:
        if memory.baseline is None or memory.baseline.number <= number:
            memory.baseline = version
            memory.signed_off_findings = keys
            memory.waiting_since = None
            memory.flags.filter(version__number__lte=number).delete()
        audit.record(agent.actor.name, Action.DECIDE, f"Signed off version {number}", memory)


def keep_and_revert(
    agent: OpenAgent, since: int, number: int, reverted: Collection[str], reason: str
) -> None:
    """Undo some of the changes between two versions, and sign off the rest. `since` is 0 for a new file."""
    agent.require(Role.REVIEWER)
    seen = history.numbered(agent, number)
    if reverted:
        changes = history.compare(agent, _unless_new(agent, since), seen)
        saved = _revert(agent, since, seen, changes.without(reverted), changes.added_lines(reverted), reason)
        agent = saved.agent
        head = saved.agent.memory.head
        if head and saved.before == seen.text.content and head.text_id == saved.version:
            number = head.number  # nothing else came in between, so the revert itself is signed off too
    sign_off(agent, number)


def revert_version(agent: OpenAgent, number: int, reason: str = "") -> writing.Saved:
    """Undo one version's change, and keep what came after it."""
    agent.require(Role.REVIEWER)
    version = history.numbered(agent, number)
    earlier = _unless_new(agent, number - 1)
    added = history.compare(agent, earlier, version).added_lines()
    saved = _revert(agent, number - 1, version, earlier.text.content if earlier else "", added, reason)
    with assessment.reassessing(saved.agent.memory, saved.agent.snapshot) as memory:
        memory.flags.filter(version=version).delete()
        audit.record(agent.actor.name, Action.DECIDE, f"Reverted version {number}", memory)
    return saved


def _unless_new(agent: OpenAgent, number: int) -> Version | None:
    """None stands for the time before a new file, while that has not been signed off."""
    return None if number == 0 and agent.memory.baseline is None else history.numbered(agent, number)


def _revert(
    agent: OpenAgent, since: int, seen: Version, text: str, unwanted: list[str], reason: str
) -> writing.Saved:
    reason = rejections.checked_reason(reason)
    if seen.deleted and agent.snapshot.has_file:
        raise InvalidInput("The file has been written again since it was deleted. Restore a version instead.")
    note = f"Reverted lines of version {seen.number}"
    had_no_file = since == 0 or history.numbered(agent, since).deleted
    change = Replace(text if text.strip() or not had_no_file else "", seen.text_id, seen.text.content)
    decision = Decision(agent.actor.name, reason=reason, rejected_lines=tuple(unwanted))
    request = WriteRequest(
        change, note, clearance=Clearance.OVERRIDING, decision=decision, removes_file=had_no_file
    )
    return writing.write(agent, request)
