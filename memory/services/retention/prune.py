"""Applies the retention settings. With none set, no history is lost. It is safe to interrupt."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from memory.core.errors import InvalidInput
from memory.core.messages import plural, quoted
from memory.core.recall import vector_store
from memory.models import (
    Action,
    AuditEntry,
    CorrectionResult,
    Intent,
    Line,
    MemoryRecord,
    Proposal,
    Receipt,
    SyncConflict,
    Thread,
    Version,
)
from memory.services import audit
from memory.services.index import scan
from memory.services.machines import conflicts
from memory.services.progress import Track, untracked
from memory.services.retention import batches, old_versions, unused_texts

_EXPIRES_AFTER = timedelta(days=30)
_MOST_DAYS = 36_500
_ACTOR = "retention"


@dataclass(frozen=True)
class Retention:
    """For each kind of data, the time before which it may be pruned. None keeps all of it."""

    versions: datetime | None
    removed_lines: datetime | None
    proposals: datetime | None
    audit: datetime | None

    @classmethod
    def configured(cls) -> "Retention":
        return cls(
            versions=_cutoff("KEEP_VERSIONS_DAYS"),
            removed_lines=_cutoff("KEEP_REMOVED_LINES_DAYS"),
            proposals=_cutoff("KEEP_PROPOSALS_DAYS"),
            audit=_cutoff("KEEP_AUDIT_DAYS"),
        )

    @property
    def keeps_all(self) -> bool:
        return not (self.versions or self.removed_lines or self.proposals or self.audit)


@dataclass
class Pruned:
    versions: int = 0
    removed_lines: int = 0
    proposals: int = 0
    audit_entries: int = 0
    unreviewed: int = 0  # versions that stay only until they are signed off
    unsynced: int = 0  # versions that stay only until a machine has synced

    def __str__(self) -> str:
        entries = "entry" if self.audit_entries == 1 else "entries"
        return (
            f"{plural(self.versions, 'version')}, {plural(self.removed_lines, 'removed line')}, "
            f"{plural(self.proposals, 'closed proposal')} and {self.audit_entries:,} audit {entries}"
        )


def prune(*, dry_run: bool = False, track: Track = untracked) -> Pruned:
    retention = Retention.configured()
    scan.index_stale()
    proposals = _old_proposals(retention.proposals)
    lines = _old_lines(retention.removed_lines)
    log = AuditEntry.objects.all()
    entries = log.filter(created_at__lt=retention.audit) if retention.audit else log.none()
    pruned = Pruned(removed_lines=lines.count(), proposals=proposals.count(), audit_entries=entries.count())
    if not dry_run:
        batches.delete(proposals)
        _delete_lines(lines)
        batches.for_each(entries, lambda keys: AuditEntry.objects.filter(pk__in=keys).expire())
    if retention.versions:
        old = Version.objects.filter(created_at__lt=retention.versions, number__gt=2).exclude(
            stored_text=None
        )
        memories = list(old.order_by("memory").values_list("memory", flat=True).distinct())
        for key in track(memories, "Thinning versions"):
            memory = MemoryRecord.objects.select_related("agent", "baseline").filter(pk=key).first()
            if memory is None:  # it has just been erased
                continue
            plan = old_versions.plan(memory, retention.versions, proposals, lines)
            pruned.versions += old_versions.carry_out(plan, dry_run=dry_run)
            pruned.unreviewed += plan.unreviewed
            pruned.unsynced += plan.unsynced
    if not dry_run:
        old_versions.drop_uncited()
        _drop_expired()
        vector_store.drop_old()
        unused_texts.drop(track)
        if pruned.versions or pruned.removed_lines or pruned.proposals or pruned.audit_entries:
            audit.record(_ACTOR, Action.PRUNE, f"Pruned {pruned}")
    return pruned


def _cutoff(name: str) -> datetime | None:
    days = getattr(settings, name).strip()
    if not days:
        return None
    if not (days.isascii() and days.isdecimal() and len(days) < 9 and 1 <= int(days) <= _MOST_DAYS):
        raise InvalidInput(
            f"WUNDERLAND_{name} is {quoted(days)}. "
            f"Give a number of days from 1 to {_MOST_DAYS}, or unset it to keep all."
        )
    return timezone.now() - timedelta(days=int(days))


def _old_proposals(cutoff: datetime | None) -> QuerySet[Proposal]:
    """Old closed proposals, except those that an open thread, a correction or a running approval needs."""
    if cutoff is None:
        return Proposal.objects.none()
    return Proposal.objects.filter(
        ~Exists(Thread.objects.filter(proposal=OuterRef("pk"), resolved_by="")),
        ~Exists(CorrectionResult.objects.filter(proposal=OuterRef("pk"))),
        ~Exists(Intent.objects.filter(proposal=OuterRef("pk"))),
        decided_at__lt=cutoff,
    )


def _old_lines(cutoff: datetime | None) -> QuerySet[Line]:
    """The old removed lines whose removal has been signed off."""
    if cutoff is None:
        return Line.objects.none()
    return Line.objects.filter(
        removed_in__created_at__lt=cutoff, removed_in__number__lte=F("memory__baseline__number")
    )


def _delete_lines(lines: QuerySet[Line]) -> None:
    for memory in list(lines.values_list("memory", flat=True).distinct()):

        def delete(keys: list[int], memory: int = memory) -> None:
            batches.lock(memory)
            lines.filter(pk__in=keys).delete()
            # A new revision makes a concurrent scan start again, since it may have read these rows.
            MemoryRecord.objects.filter(pk=memory).update(revision=F("revision") + 1)

        batches.for_each(lines.filter(memory=memory), delete)


def _drop_expired() -> None:
    """Delete expired logins, receipts and settled sync conflicts, whatever the retention settings are."""
    now = timezone.now()
    batches.delete(Session.objects.filter(expire_date__lt=now))
    # An offline machine may have missed the reply to its last offer and resend it, so keep its receipts.
    offline = (
        old_versions.live_links().filter(machine__last_seen_at__lt=now - timedelta(days=1)).values("agent")
    )
    batches.delete(
        Receipt.objects.filter(created_at__lt=now - _EXPIRES_AFTER).exclude(memory__agent__in=offline)
    )
    old = SyncConflict.objects.filter(created_at__lt=now - _EXPIRES_AFTER, memory__waiting_since=None)
    for key in list(old.values_list("pk", flat=True)):
        if conflict := old.filter(pk=key).first():
            head = conflict.memory.head
            if not conflicts.has_both_sides(head.text.content if head else "", conflict):
                conflict.delete()
