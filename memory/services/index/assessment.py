"""Keeping a memory's findings, flags and place in the inbox up to date."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from memory.core.findings import checks
from memory.core.findings.kinds import Finding, FindingKind, risk_of
from memory.core.store.snapshot import Snapshot
from memory.core.text import version_of
from memory.models import AgentRecord, Flag, MemoryRecord, Policy, Source, Version
from memory.services import purged_text, webhook
from memory.services.index import lines, totals

MOST_STORED = 200
PURGED_TEXT_IS_BACK = "Purged text is back. Purge it again."


def undismissed(memory: MemoryRecord, findings: Iterable[Finding]) -> list[Finding]:
    findings = list(findings)
    if not findings or memory.pk is None:
        return findings
    dismissed = set(memory.dismissals.values_list("key", flat=True))
    return [finding for finding in findings if finding.key not in dismissed]


def rejected(memory: MemoryRecord) -> dict[str, str]:
    """The reviewer's reason for each line that was turned down, by its `gist_key`."""
    return dict(memory.rejections.values_list("key", "reason"))


def stored(findings: Iterable[Finding]) -> list[dict[str, object]]:
    """The findings as JSON. Risky ones come first, in case there are too many to keep."""
    return [finding.dump() for finding in sorted(findings, key=lambda each: not each.risky)[:MOST_STORED]]


def flag(memory: MemoryRecord, snapshot: Snapshot, before: str, version: Version) -> None:
    """Note what is risky about a change that has been made, and announce it."""
    after = version.text.content
    outside = version.has_happened
    found = checks.in_change(before, after, rejected(memory), watch_pins=outside)
    if version.source == Source.TOOL:
        found += lines.removals_of_persons_lines(memory, before, after)
    if outside and memory.agent.policy in (Policy.REVIEW, Policy.FROZEN):
        message = f"The file was edited from outside, which the {memory.agent.policy} policy cannot hold."
        found.append(Finding.about(FindingKind.OUTSIDE_EDIT, None, str(version.pk), message))
    if version.source == Source.OUTSIDE and (number := purged_text.purged_line(after, known=before)):
        found.append(Finding.about(FindingKind.SECRET, number, str(version.pk), PURGED_TEXT_IS_BACK))
    found = undismissed(memory, found)
    add_flags(version, found)

    standing = {finding.key for finding in memory.findings}
    new = [each for each in checks.in_text(snapshot, after) if each.risky and each.key not in standing]
    if risky := [*found, *undismissed(memory, new)]:
        webhook.announce(memory, "flagged", version.author, risky)


def add_flags(version: Version, findings: Iterable[Finding]) -> None:
    Flag.objects.bulk_create(
        Flag(memory=version.memory, version=version, stored_finding=each) for each in stored(findings)
    )


def assess(memory: MemoryRecord, snapshot: Snapshot) -> None:
    """Set what the inbox lists and ranks by. The caller saves the memory."""
    readable = not snapshot.error and snapshot.has_file
    findings = undismissed(memory, checks.in_text(snapshot, snapshot.text)) if readable else []
    memory.stored_findings = stored(findings)
    memory.has_secret = any(finding.kind is FindingKind.SECRET for finding in findings)

    head = memory.head
    baseline = memory.baseline
    changed_since = head is not None and head != baseline
    flags = undismissed(memory, (each.finding for each in memory.flags.all())) if changed_since else []
    waiting = [*flags, *(finding for finding in findings if finding.key not in memory.signed_off_findings)]
    memory.unreviewed = head is not None and head.text_id != (
        baseline.text_id if baseline else version_of("")
    )
    memory.risk = risk_of(waiting)
    memory.waiting_kinds = sorted({finding.kind for finding in waiting})
    if not waiting and not memory.unreviewed:
        memory.waiting_since = None
    elif memory.waiting_since is None:
        first_unreviewed = baseline.number + 1 if baseline else 1
        oldest = memory.versions.filter(number=first_unreviewed).first() if changed_since else None
        memory.waiting_since = oldest.created_at if oldest else timezone.now()


@contextmanager
def reassessing(memory: MemoryRecord, snapshot: Snapshot) -> Iterator[MemoryRecord]:
    """Lock a memory's row for the block to change, and then assess the memory again."""
    with transaction.atomic():
        agent = AgentRecord.objects.select_for_update().get(pk=memory.agent_id)
        locked = agent.memories.get(pk=memory.pk)
        yield locked
        assess(locked, snapshot)
        if locked.head_id != memory.head_id or locked.files_digest != memory.files_digest:
            locked.files_digest = ""  # the snapshot is out of date, so have the next request assess it again
        totals.save(locked)
