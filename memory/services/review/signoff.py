"""Reviewing changes that have been made: signing off, reverting, pinning and dismissing."""

from collections.abc import Callable, Collection

from django.db import transaction

from memory.core.errors import InvalidInput
from memory.core.findings import checks
from memory.core.merge.diff import Diff, diff
from memory.models import Action, AgentRecord, Role, Version
from memory.services import audit
from memory.services.access import OpenAgent
from memory.services.agents import history
from memory.services.index import assessment
from memory.services.review import rejections
from memory.services.writes import writing
from memory.services.writes.policy import Clearance


def net_change(record: AgentRecord) -> Diff:
    """From the version that was last signed off to the latest."""
    old, new = (version.text.content if version else "" for version in (record.baseline, record.head))
    return diff(old, new)


def sign_off(agent: OpenAgent, number: int) -> None:
    """Accept the memory as it was in the version that the reviewer saw. Later changes stay in the inbox."""
    agent.require(Role.REVIEWER)
    version = history.numbered(agent, number)
    keys = [finding.key for finding in checks.in_text(agent.snapshot, version.text.content)]

    def accept_it(record: AgentRecord) -> None:
        if record.baseline is None or record.baseline.number <= number:
            record.baseline, record.signed_off_findings, record.waiting_since = version, keys, None
            record.flags.filter(version__number__lte=number).delete()

    _reassess(agent, f"Signed off version {number}", accept_it)


def keep_and_revert(
    agent: OpenAgent, since: int, number: int, reverted: Collection[str], reason: str
) -> None:
    """Undo some of the changes between two versions, and sign off the rest."""
    agent.require(Role.REVIEWER)
    seen = history.numbered(agent, number)
    if reverted:
        changes = history.compare(history.numbered(agent, since), seen)
        saved = _revert(agent, seen, changes.without(reverted), changes.added_lines(reverted), reason)
        agent, head = saved.agent, saved.agent.record.head
        if head and saved.before == seen.text.content and head.text_id == saved.version:
            number = head.number
    sign_off(agent, number)


def revert_version(agent: OpenAgent, number: int, reason: str = "") -> writing.Saved:
    """Undo one version's change, and keep what came after it."""
    agent.require(Role.REVIEWER)
    version, earlier = history.numbered(agent, number), history.numbered(agent, number - 1)
    saved = _revert(
        agent, version, earlier.text.content, history.compare(earlier, version).added_lines(), reason
    )
    _reassess(
        saved.agent,
        f"Reverted version {number}",
        lambda record: record.flags.filter(version=version).delete(),
    )
    return saved


def _revert(agent: OpenAgent, seen: Version, text: str, unwanted: list[str], reason: str) -> writing.Saved:
    reason = rejections.checked_reason(reason)
    if seen.deleted and agent.snapshot.has_file:
        raise InvalidInput("The file has been written again since it was deleted. Restore a version instead.")
    note = f"Reverted lines of version {seen.number}"
    saved = writing.save(agent, text, base_version=seen.text_id, note=note, clearance=Clearance.OVERRIDING)
    rejections.remember(agent, unwanted, reason)
    return saved


def _reassess(agent: OpenAgent, decision: str, change: Callable[[AgentRecord], object]) -> None:
    with transaction.atomic():
        record = AgentRecord.objects.select_for_update().get(pk=agent.record.pk)
        change(record)
        audit.record(agent.actor.name, Action.DECIDE, decision, record)
        assessment.assess(record, agent.snapshot)
        if (record.head_id, record.fingerprint) != (agent.record.head_id, agent.record.fingerprint):
            record.fingerprint = ""  # the snapshot is out of date, so the next look assesses it again
        record.save()
