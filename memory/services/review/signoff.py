"""Reviewing changes that are in the file already: signing them off, or reverting them."""

from collections.abc import Collection

from memory.core.errors import InvalidInput
from memory.core.findings import checks
from memory.core.merge.diff import Diff, diff
from memory.core.writes.changes import Replace
from memory.models import Action, AgentRecord, Role, Version
from memory.services import audit
from memory.services.access import OpenAgent
from memory.services.agents import history
from memory.services.decisions import Decision
from memory.services.index import assessment
from memory.services.review import rejections
from memory.services.writes import writing
from memory.services.writes.request import Clearance, WriteRequest


def net_change(record: AgentRecord) -> Diff:
    """From the version that was last signed off to the latest."""
    old, new = (version.text.content if version else "" for version in (record.baseline, record.head))
    return diff(old, new)


def sign_off(agent: OpenAgent, number: int) -> None:
    """Accept the memory as it was in the version that the reviewer saw. Later changes stay in the inbox."""
    agent.require(Role.REVIEWER)
    version = history.numbered(agent, number)
    keys = [finding.key for finding in checks.in_text(agent.snapshot, version.text.content)]
    with assessment.reassessing(agent.record, agent.snapshot) as record:
        if record.baseline is None or record.baseline.number <= number:
            record.baseline = version
            record.signed_off_findings = keys
            record.waiting_since = None
            record.flags.filter(version__number__lte=number).delete()
        audit.record(agent.actor.name, Action.DECIDE, f"Signed off version {number}", record)


def keep_and_revert(
    agent: OpenAgent, since: int, number: int, reverted: Collection[str], reason: str
) -> None:
    """Undo some of the changes between two versions, and sign off the rest."""
    agent.require(Role.REVIEWER)
    seen = history.numbered(agent, number)
    if reverted:
        changes = history.compare(history.numbered(agent, since), seen)
        saved = _revert(agent, seen, changes.without(reverted), changes.added_lines(reverted), reason)
        agent = saved.agent
        head = saved.agent.record.head
        if head and saved.before == seen.text.content and head.text_id == saved.version:
            number = head.number  # nothing else came in between, so the revert itself is signed off too
    sign_off(agent, number)


def revert_version(agent: OpenAgent, number: int, reason: str = "") -> writing.Saved:
    """Undo one version's change, and keep what came after it."""
    agent.require(Role.REVIEWER)
    version = history.numbered(agent, number)
    earlier = history.numbered(agent, number - 1)
    saved = _revert(
        agent, version, earlier.text.content, history.compare(earlier, version).added_lines(), reason
    )
    with assessment.reassessing(saved.agent.record, saved.agent.snapshot) as record:
        record.flags.filter(version=version).delete()
        audit.record(agent.actor.name, Action.DECIDE, f"Reverted version {number}", record)
    return saved


def _revert(agent: OpenAgent, seen: Version, text: str, unwanted: list[str], reason: str) -> writing.Saved:
    reason = rejections.checked_reason(reason)
    if seen.deleted and agent.snapshot.has_file:
        raise InvalidInput("The file has been written again since it was deleted. Restore a version instead.")
    note = f"Reverted lines of version {seen.number}"
    change = Replace(text, seen.text_id, seen.text.content)
    decision = Decision(agent.actor.name, reason=reason, rejected_lines=tuple(unwanted))
    return writing.write(agent, WriteRequest(change, note, clearance=Clearance.OVERRIDING, decision=decision))
