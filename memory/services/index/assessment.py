"""Keeping a memory's findings and place in the inbox up to date."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.core.findings import checks
from memory.core.findings.kinds import Finding, FindingKind, risk_of
from memory.core.store.snapshot import Snapshot
from memory.models import AgentRecord, Dismissal, Flag, MemoryRecord, Policy, Version
from memory.services import webhook
from memory.services.index import baseline, totals
from memory.services.index.updating import RowUpdate
from memory.services.queries import built_once

MOST_STORED = 200


def undismissed(memory: MemoryRecord, findings: Iterable[Finding]) -> list[Finding]:
    findings = list(findings)
    if any(each.kind is FindingKind.OVER_BUDGET for each in findings) and memory.agent.recalled_at:
        findings = [each for each in findings if each.kind is not FindingKind.OVER_BUDGET]
    if memory.reaches_several_users:  # the template is then for the users' memories
        findings = [each for each in findings if each.kind is not FindingKind.MISSING_SECTION]
    if not findings or memory.pk is None:
        return findings
    dismissed = set(_dismissed(memory.pk))
    return [finding for finding in findings if finding.key not in dismissed]


@built_once
def _dismissed(memory_pk: int) -> QuerySet[Dismissal, str]:
    return Dismissal.objects.filter(memory=memory_pk).values_list("key", flat=True)


def stored(findings: Iterable[Finding]) -> list[dict[str, object]]:
    """The findings as JSON. Risky ones come first, in case there are too many to keep."""
    return [finding.dump() for finding in sorted(findings, key=lambda each: not each.risky)[:MOST_STORED]]


def announce(update: RowUpdate, snapshot: Snapshot, version: Version, flagged: list[Finding]) -> None:
    """Tell the webhook of a version's flags, and of the risky findings that it brings."""
    memory = update.memory
    standing = {finding.key for finding in memory.findings}
    found = checks.in_text(snapshot, version.text.content)
    new = [each for each in found if each.risky and each.key not in standing]
    if risky := [*flagged, *undismissed(memory, new)]:
        update.then(webhook.announce, memory, "flagged", version.author, risky)


def in_file(memory: MemoryRecord, snapshot: Snapshot) -> list[Finding]:
    """A file that is no longer text has no version to flag, so there the finding is about its bytes."""
    if not snapshot.error:
        return checks.in_text(snapshot, snapshot.text) if snapshot.has_file else []
    if not (snapshot.contents and memory.head and memory.agent.policy in (Policy.REVIEW, Policy.FROZEN)):
        return []
    message = "The file was changed from outside, and cannot be read as text. Convert it on its page."
    return [Finding.about(FindingKind.OUTSIDE_EDIT, None, str(snapshot.contents.stamp), message)]


def assess(memory: MemoryRecord, found: list[Finding], flags: Sequence[Flag] = ()) -> bool:
    """Set what the inbox lists and ranks by. `found` is `in_file`, and the caller saves the memory.

    True if the baseline has moved to the head. The caller then deletes the flags.
    """
    open_keys = {each.key for each in undismissed(memory, [*found, *(flag.finding for flag in flags)])}
    findings = [finding for finding in found if finding.key in open_keys]
    flagged = [flag.finding for flag in flags if flag.finding.key in open_keys]
    memory.stored_findings = stored(findings)
    memory.has_secret = any(finding.kind is FindingKind.SECRET for finding in findings)

    head = memory.head
    memory.unreviewed = head is not None and head.text_id != baseline.accepted_version(memory)
    # What waited was decided, or has cancelled out.
    is_cleared = head is not None and head != memory.baseline and not (memory.unreviewed or flagged)
    if head and is_cleared:
        baseline.move_to(memory, head)
    signed_off = set(memory.signed_off_findings)
    waiting = [*flagged, *(finding for finding in findings if finding.key not in signed_off)]
    memory.risk = risk_of(waiting)
    memory.waiting_kinds = sorted({finding.kind for finding in waiting})
    if not waiting and not memory.unreviewed:
        memory.waiting_since = None
    elif memory.waiting_since is None:
        memory.waiting_since = _oldest_undecided(memory) or timezone.now()
    return is_cleared


def _oldest_undecided(memory: MemoryRecord) -> datetime | None:
    head = memory.head
    if head is None or head == memory.baseline:
        return None
    oldest = baseline.undecided(memory).first() or head  # which may not be saved yet
    return None if oldest.decided else oldest.created_at


@contextmanager
def reassessing(memory: MemoryRecord, snapshot: Snapshot) -> Iterator[MemoryRecord]:
    """Lock a memory's row for the block to change, and then assess the memory again."""
    found = in_file(memory, snapshot)
    with transaction.atomic():
        agent = AgentRecord.objects.select_for_update().get(pk=memory.agent_id)
        locked = agent.memories.get(pk=memory.pk)
        loaded = totals.values_of(locked), totals.values_of(agent)
        yield locked
        if assess(locked, found, list(locked.flags.all())):
            locked.flags.all().delete()
        if locked.head_id != memory.head_id or locked.files_digest != memory.files_digest:
            locked.files_digest = ""  # the snapshot is out of date, so have the next request assess it again
        totals.save(locked, *loaded)
