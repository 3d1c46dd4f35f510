"""Keeping an agent's findings, flags and place in the inbox up to date."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from memory.core.findings import checks
from memory.core.findings.kinds import Finding, FindingKind, risk_of
from memory.core.store.snapshot import Snapshot
from memory.models import AgentRecord, Flag, Policy, Source, Version
from memory.services import purged_text, webhook
from memory.services.index import lines

MOST_STORED = 200


def undismissed(record: AgentRecord, findings: Iterable[Finding]) -> list[Finding]:
    findings = list(findings)
    if not findings or record.pk is None:
        return findings
    dismissed = set(record.dismissals.values_list("key", flat=True))
    return [finding for finding in findings if finding.key not in dismissed]


def rejected(record: AgentRecord) -> dict[str, str]:
    """The reviewer's reason for each line that was turned down, by its `gist_key`."""
    return dict(record.rejections.values_list("key", "reason"))


def stored(findings: Iterable[Finding]) -> list[dict[str, object]]:
    """The findings as JSON. Risky ones come first, in case there are too many to keep."""
    return [finding.dump() for finding in sorted(findings, key=lambda each: not each.risky)[:MOST_STORED]]


def flag(record: AgentRecord, snapshot: Snapshot, before: str, version: Version) -> None:
    """Note what is risky about a change that has been made, and announce it."""
    after = version.text.content
    outside = version.source == Source.OUTSIDE
    found = checks.in_change(before, after, rejected(record), watch_pins=outside)
    if version.source == Source.TOOL:
        found += lines.removals_of_persons_lines(record, before, after)
    if outside and record.policy in (Policy.REVIEW, Policy.FROZEN):
        message = f"The file was edited from outside, which the {record.policy} policy cannot hold."
        found.append(Finding.about(FindingKind.OUTSIDE_EDIT, None, str(version.pk), message))
    if outside and (number := purged_text.purged_line(after, known=before)):
        found.append(
            Finding.about(FindingKind.SECRET, number, str(version.pk), "Purged text is back. Purge it again.")
        )
    found = undismissed(record, found)
    Flag.objects.bulk_create(
        Flag(agent=record, version=version, stored_finding=each) for each in stored(found)
    )

    standing = {finding.key for finding in record.findings}
    new = [each for each in checks.in_text(snapshot, after) if each.risky and each.key not in standing]
    if risky := [*found, *undismissed(record, new)]:
        webhook.announce(record, "flagged", version.author, risky)


def assess(record: AgentRecord, snapshot: Snapshot) -> None:
    """Set what the inbox lists and ranks by. The caller saves the record."""
    readable = not snapshot.error and snapshot.has_file
    findings = undismissed(record, checks.in_text(snapshot, snapshot.text)) if readable else []
    record.stored_findings = stored(findings)
    record.has_secret = any(finding.kind is FindingKind.SECRET for finding in findings)

    head = record.head
    baseline = record.baseline
    changed_since = head is not None and baseline is not None and head.pk != baseline.pk
    flags = undismissed(record, (each.finding for each in record.flags.all())) if changed_since else []
    waiting = [*flags, *(finding for finding in findings if finding.key not in record.signed_off_findings)]
    record.unreviewed = bool(head and baseline and head.text_id != baseline.text_id)
    record.risk = risk_of(waiting)
    record.waiting_kinds = sorted({finding.kind for finding in waiting})
    if not waiting and not record.unreviewed:
        record.waiting_since = None
    elif record.waiting_since is None:
        oldest = (
            record.versions.filter(number=baseline.number + 1).first() if baseline and changed_since else None
        )
        record.waiting_since = oldest.created_at if oldest else timezone.now()


@contextmanager
def reassessing(record: AgentRecord, snapshot: Snapshot) -> Iterator[AgentRecord]:
    """Lock an agent's row for the block to change, and then assess the agent again."""
    with transaction.atomic():
        locked = AgentRecord.objects.select_for_update().get(pk=record.pk)
        yield locked
        assess(locked, snapshot)
        if locked.head_id != record.head_id or locked.files_digest != record.files_digest:
            locked.files_digest = ""  # the snapshot is out of date, so have the next request assess it again
        locked.save()
