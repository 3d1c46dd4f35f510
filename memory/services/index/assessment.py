"""Keeping a memory's findings and place in the inbox up to date."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from memory.core.findings import checks
from memory.core.findings.kinds import Finding, FindingKind, risk_of
from memory.core.store.snapshot import Snapshot
from memory.models import AgentRecord, MemoryRecord, Policy, Version
from memory.services import webhook
from memory.services.index import baseline, totals

MOST_STORED = 200


def undismissed(memory: MemoryRecord, findings: Iterable[Finding]) -> list[Finding]:
    findings = list(findings)
    if any(each.kind is FindingKind.OVER_BUDGET for each in findings) and memory.agent.recalled_at:
        findings = [each for each in findings if each.kind is not FindingKind.OVER_BUDGET]
    if not findings or memory.pk is None:
        return findings
    dismissed = set(memory.dismissals.values_list("key", flat=True))
    return [finding for finding in findings if finding.key not in dismissed]


def stored(findings: Iterable[Finding]) -> list[dict[str, object]]:
    """The findings as JSON. Risky ones come first, in case there are too many to keep."""
    return [finding.dump() for finding in sorted(findings, key=lambda each: not each.risky)[:MOST_STORED]]


def announce(memory: MemoryRecord, snapshot: Snapshot, version: Version, flagged: list[Finding]) -> None:
    """Tell the webhook of a version's flags, and of the risky findings that it brings."""
    standing = {finding.key for finding in memory.findings}
    found = checks.in_text(snapshot, version.text.content)
    new = [each for each in found if each.risky and each.key not in standing]
    if risky := [*flagged, *undismissed(memory, new)]:
        webhook.announce(memory, "flagged", version.author, risky)


def in_file(memory: MemoryRecord, snapshot: Snapshot) -> list[Finding]:
    """A file that is no longer text has no version to flag, so there the finding is about its bytes."""
    if not snapshot.error:
        return checks.in_text(snapshot, snapshot.text) if snapshot.has_file else []
    if not (snapshot.contents and memory.head and memory.agent.policy in (Policy.REVIEW, Policy.FROZEN)):
        return []
    message = "The file was changed from outside, and cannot be read as text. Convert it on its page."
    return [Finding.about(FindingKind.OUTSIDE_EDIT, None, str(snapshot.contents.stamp), message)]


def assess(memory: MemoryRecord, snapshot: Snapshot) -> None:
    """Set what the inbox lists and ranks by. The caller saves the memory."""
    findings = undismissed(memory, in_file(memory, snapshot))
    memory.stored_findings = stored(findings)
    memory.has_secret = any(finding.kind is FindingKind.SECRET for finding in findings)

    head = memory.head
    flags = []
    memory.unreviewed = head is not None and head.text_id != baseline.accepted_version(memory)
    if head and head != memory.baseline:
        flags = undismissed(memory, (each.finding for each in memory.flags.all()))
        if not (memory.unreviewed or flags):  # what came since was decided, or has cancelled out
            baseline.move_to(memory, head)
            memory.flags.all().delete()
    waiting = [*flags, *(finding for finding in findings if finding.key not in memory.signed_off_findings)]
    memory.risk = risk_of(waiting)
    memory.waiting_kinds = sorted({finding.kind for finding in waiting})
    if not waiting and not memory.unreviewed:
        memory.waiting_since = None
    elif memory.waiting_since is None:
        oldest = baseline.undecided(memory).first() if head != memory.baseline else None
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
