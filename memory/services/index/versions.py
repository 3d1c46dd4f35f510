"""Adding versions to a memory's history. The caller has locked the agent's row."""

from datetime import UTC, datetime, timedelta

from django.db.models import F
from django.utils import timezone
from django.utils.timesince import timesince

from memory.core import files
from memory.core.errors import Unreadable
from memory.core.merge import pins
from memory.core.store import links
from memory.core.store.snapshot import Snapshot
from memory.core.text import folded, version_of
from memory.models import (
    Action,
    AuditEntry,
    Intent,
    Machine,
    MemoryRecord,
    Source,
    Text,
    Version,
)
from memory.services import audit, decisions, receipts
from memory.services.index import assessment, lines

UNKNOWN_AUTHOR = "unknown"

_NOTICED_LATE = timedelta(minutes=5)


def landed_intent(memory: MemoryRecord, snapshot: Snapshot) -> Intent | None:
    """A save whose rename has happened, but whose version is not recorded yet.

    A save stages its file before it commits its intent. So if the staged file is gone, it was renamed.
    After a power cut, a staged file may belong to the next save, so the memory's text is compared too.
    """
    intent = Intent.objects.filter(memory=memory).first()
    if intent is None:
        return None
    try:
        staging = files.staging_path(links.memory_target(snapshot.location))
    except Unreadable:
        return None
    in_file = not snapshot.error and snapshot.has_file and snapshot.text == intent.content
    return intent if in_file or not files.stamp(staging) else None


def is_recorded(memory: MemoryRecord, snapshot: Snapshot) -> bool:
    """Whether the latest version is what the file has. An unreadable file cannot be recorded."""
    on_record = memory.head.text_id if memory.head and not memory.head.deleted else None
    return bool(snapshot.error) or on_record == (snapshot.version if snapshot.has_file else None)


def catch_up(memory: MemoryRecord, snapshot: Snapshot, intent: Intent | None) -> None:
    """Record the save that landed, and then whatever else has happened to the file."""
    if intent:
        _complete(memory, snapshot, intent)
    if not is_recorded(memory, snapshot):
        _append(memory, snapshot, outside_version(memory, snapshot))


def outside_version(memory: MemoryRecord, snapshot: Snapshot) -> Version:
    """An unsaved version for a file that some other program wrote or deleted."""
    version = _next_version(memory, snapshot, snapshot.text if snapshot.contents else "")
    version.author = UNKNOWN_AUTHOR
    version.source = Source.OUTSIDE
    version.created_at = timezone.now()
    version.deleted = snapshot.contents is None
    if memory.head is None:
        version.note = "New file" if memory.pk and not snapshot.runtime.documented else Version.FIRST_SEEN
    if snapshot.contents:
        # The edit may be from long before it was noticed. The file's own time is kept if it is plausible.
        seconds = min(snapshot.contents.stamp.modified_ns / 1e9, version.created_at.timestamp())
        modified = datetime.fromtimestamp(max(seconds, 0), UTC)
        if not memory.head or modified >= memory.head.created_at:
            version.created_at = modified
    return version


def store(versions: list[Version]) -> None:
    """Save versions with their texts and audit entries. Not every database sets their primary keys."""
    _store_texts_and_audit(versions)
    Version.objects.bulk_create(versions)


def _store_texts_and_audit(versions: list[Version]) -> None:
    # Always in the same order, or two transactions could deadlock on PostgreSQL.
    texts = sorted((version.text for version in versions), key=lambda text: text.pk)
    Text.objects.bulk_create(texts, ignore_conflicts=True)
    AuditEntry.objects.bulk_create(map(_audit_entry, versions))


def _audit_entry(version: Version) -> AuditEntry:
    """It has the version's date, so that the history, the log and the overview name the same day."""
    detail = f"Version {version.number} ({version.source})"
    if timezone.now() - version.created_at > _NOTICED_LATE:
        detail += f", noticed {timesince(version.created_at, depth=1)} later"
    entry = audit.entry(version.author, Action.WRITE, detail, version.memory)
    entry.created_at = version.created_at
    entry.source = version.source
    return entry


def _complete(memory: MemoryRecord, snapshot: Snapshot, intent: Intent) -> None:
    if not memory.head or memory.head.deleted or memory.head.text_id != version_of(intent.content):
        version = _next_version(memory, snapshot, intent.content)
        version.author = intent.author
        version.source = intent.source
        version.note = intent.note
        version.created_at = intent.created_at
        version.deleted = not intent.content and not snapshot.has_file
        _append(memory, snapshot, version, decided=bool(intent.reviewer))
    if intent.reviewer:
        decisions.carry_out(memory, decisions.Decision.stored_in(intent), intent.created_at)
    if intent.draft and intent.attempt:
        receipts.issue(memory, receipts.Attempt(intent.draft, intent.attempt))
    intent.delete()


def _next_version(memory: MemoryRecord, snapshot: Snapshot, content: str) -> Version:
    previous = memory.head
    cut = snapshot.cut(content)
    return Version(
        memory=memory,
        number=previous.number + 1 if previous else 1,
        text=Text(version=version_of(content), content=content, folded=folded(content)),
        tokens=cut.whole_tokens,
        token_limit=cut.limit,
        token_change=cut.whole_tokens - (previous.tokens if previous else 0),
    )


def _append(memory: MemoryRecord, snapshot: Snapshot, version: Version, *, decided: bool = False) -> None:
    previous = memory.head
    _store_texts_and_audit([version])
    version.save()
    memory.head = memory.agent.latest = version
    Machine.objects.filter(links__agent=memory.agent).update(revision=F("revision") + 1)
    if previous is None and (decided or snapshot.runtime.documented):
        memory.baseline = version  # other runtimes' new files are changes like any other
        return
    before = previous.text.content if previous else ""
    if pins.pinned_facts(before) != pins.pinned_facts(version.text.content):
        audit.record(version.author, Action.PIN, f"Changed pins in version {version.number}", memory)
    if previous:
        lines.track(memory, before, version)
    if not decided:
        assessment.flag(memory, snapshot, before, version)
    elif previous and memory.baseline_id == previous.pk:  # a reviewer's own decision needs no second review
        memory.baseline = version
