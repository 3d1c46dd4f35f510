"""Adding versions to an agent's history. The caller has locked the agent's row."""

from datetime import UTC, datetime

from django.db.models import OuterRef
from django.utils import timezone

from memory.core import files
from memory.core.errors import Unreadable
from memory.core.merge import pins
from memory.core.store import links
from memory.core.store.snapshot import Snapshot
from memory.core.text import folded, version_of
from memory.models import (
    Action,
    AgentRecord,
    AuditEntry,
    Intent,
    Source,
    Text,
    Version,
)
from memory.services import audit, decisions, receipts
from memory.services.index import assessment, lines

UNKNOWN_AUTHOR = "unknown"


def landed_intent(record: AgentRecord, snapshot: Snapshot) -> Intent | None:
    """A save whose rename has happened, but whose version is not recorded yet.

    A save stages its file before it commits its intent. So if the staged file is gone, it was renamed.
    After a power cut, a staged file may belong to the next save, so the memory's text is compared too.
    """
    intent = Intent.objects.filter(agent=record).first()
    if intent is None:
        return None
    try:
        staging = files.staging_path(links.memory_target(snapshot.location))
    except Unreadable:
        return None
    in_file = not snapshot.error and snapshot.has_file and snapshot.text == intent.content
    return intent if in_file or not files.stamp(staging) else None


def is_recorded(record: AgentRecord, snapshot: Snapshot) -> bool:
    """Whether the latest version is what the file has. An unreadable file cannot be recorded."""
    on_record = record.head.text_id if record.head and not record.head.deleted else None
    return bool(snapshot.error) or on_record == (snapshot.version if snapshot.has_file else None)


def catch_up(record: AgentRecord, snapshot: Snapshot, intent: Intent | None) -> None:
    """Record the save that landed, and then whatever else has happened to the file."""
    if intent:
        _complete(record, snapshot, intent)
    if not is_recorded(record, snapshot):
        _append(record, snapshot, outside_version(record, snapshot))


def outside_version(record: AgentRecord, snapshot: Snapshot) -> Version:
    """An unsaved version for a file that some other program wrote or deleted."""
    version = _next_version(record, snapshot, snapshot.text if snapshot.contents else "")
    version.author = UNKNOWN_AUTHOR
    version.source = Source.OUTSIDE
    version.created_at = timezone.now()
    version.deleted = snapshot.contents is None
    version.note = "" if record.head else "First seen"
    if snapshot.contents:
        # The edit may be from long before it was noticed. The file's own time is kept if it is plausible.
        seconds = min(snapshot.contents.stamp.modified_ns / 1e9, version.created_at.timestamp())
        modified = datetime.fromtimestamp(max(seconds, 0), UTC)
        if not record.head or modified >= record.head.created_at:
            version.created_at = modified
    return version


def start_histories(first_versions: list[Version]) -> None:
    """Save each agent's first version. It is also the baseline, so that it needs no review."""
    _store_texts_and_audit(first_versions)
    Version.objects.bulk_create(first_versions)
    first = Version.objects.filter(agent=OuterRef("pk")).values("pk")
    started = AgentRecord.objects.filter(pk__in=[version.agent.pk for version in first_versions])
    started.update(head=first, baseline=first)


def _store_texts_and_audit(versions: list[Version]) -> None:
    # Always in the same order, or two transactions could deadlock on PostgreSQL.
    texts = sorted((version.text for version in versions), key=lambda text: text.pk)
    Text.objects.bulk_create(texts, ignore_conflicts=True)
    AuditEntry.objects.bulk_create(
        audit.entry(
            version.author, Action.WRITE, f"Version {version.number} ({version.source})", version.agent
        )
        for version in versions
    )


def _complete(record: AgentRecord, snapshot: Snapshot, intent: Intent) -> None:
    if not record.head or record.head.deleted or record.head.text_id != version_of(intent.content):
        version = _next_version(record, snapshot, intent.content)
        version.author = intent.author
        version.source = intent.source
        version.note = intent.note
        version.created_at = intent.created_at
        _append(record, snapshot, version, decided=bool(intent.reviewer))
    if intent.reviewer:
        decisions.carry_out(record, decisions.Decision.stored_in(intent), intent.created_at)
    if intent.draft and intent.attempt:
        receipts.issue(record, receipts.Attempt(intent.draft, intent.attempt))
    intent.delete()


def _next_version(record: AgentRecord, snapshot: Snapshot, content: str) -> Version:
    previous = record.head
    cut = snapshot.cut(content)
    return Version(
        agent=record,
        number=previous.number + 1 if previous else 1,
        text=Text(version=version_of(content), content=content, folded=folded(content)),
        tokens=cut.whole_tokens,
        token_limit=cut.limit,
        token_change=cut.whole_tokens - (previous.tokens if previous else 0),
    )


def _append(record: AgentRecord, snapshot: Snapshot, version: Version, *, decided: bool = False) -> None:
    previous = record.head
    if previous is None:
        start_histories([version])
        record.refresh_from_db(fields=["head", "baseline"])
        return
    _store_texts_and_audit([version])
    version.save()
    record.head = version
    before = previous.text.content
    if pins.pinned_facts(before) != pins.pinned_facts(version.text.content):
        audit.record(version.author, Action.PIN, f"Changed pins in version {version.number}", record)
    lines.track(record, before, version)
    if not decided:
        assessment.flag(record, snapshot, before, version)
    elif record.baseline_id == previous.pk:  # a reviewer's own decision needs no second review
        record.baseline = version
