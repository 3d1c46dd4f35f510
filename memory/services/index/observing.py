"""How an outside edit is noticed: every use of an agent first reads its files, and records what is new.

`scanning` and `watcher` bring agents here that nobody has opened.
"""

from pathlib import Path

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.core import files
from memory.core.findings import checks
from memory.core.store.catalog import Catalog, Location
from memory.core.store.snapshot import Snapshot
from memory.models import AgentRecord
from memory.services import database
from memory.services.index import assessment, first_sight, summary, versions

_ATTEMPTS = 20


def observe(location: Location, *, new: bool = False) -> tuple[AgentRecord, Snapshot]:
    """An agent's files, and its record once that has caught up with them. No file is locked or written.

    Give `new` for an agent that has only just been created, whose memory file need not be waited for.
    """
    record = _at(location).select_related("head", "baseline").first()
    had_file = bool(record.head and not record.head.deleted) if record else not new
    counting = summary.counting_settings(location.environment)
    snapshot = Snapshot.take(location, expected=had_file)
    if record and _is_up_to_date(record, snapshot, counting):
        return record, snapshot
    if record := _catch_up(snapshot, counting):
        return record, snapshot
    return reindex(location)


def reindex(location: Location, *, durable: bool = True) -> tuple[AgentRecord, Snapshot]:
    """Like `observe`, for an agent that is known to have changed."""
    for _ in range(_ATTEMPTS):
        counting = summary.counting_settings(location.environment)
        snapshot = Snapshot.take(location)
        if record := _catch_up(snapshot, counting, durable=durable):
            return record, snapshot
    raise files.keeps_changing(location.memory_path)


def observe_unlisted(catalog: Catalog, record: AgentRecord) -> tuple[AgentRecord, Snapshot]:
    """Observe an agent whose folder is gone. If another root has a namesake, its id is `name@root`."""
    qualified = bool(catalog.named(record.folder))
    return observe(catalog.at(Path(record.root), record.folder, qualified=qualified, listed=False))


def revoke_tokens(record: AgentRecord) -> None:
    record.access_tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
    record.callers.all().delete()


def _at(location: Location) -> QuerySet[AgentRecord]:
    return AgentRecord.objects.filter(root=str(location.root), folder=location.name)


def _is_up_to_date(record: AgentRecord, snapshot: Snapshot, counting: str) -> bool:
    return (
        summary.is_current(record, snapshot, counting)
        and versions.is_recorded(record, snapshot)
        and not versions.landed_intent(record, snapshot)
    )


def _catch_up(snapshot: Snapshot, counting: str, *, durable: bool = True) -> AgentRecord | None:
    """None if the file has changed again since the snapshot was taken."""
    if snapshot.contents and not snapshot.error:
        checks.in_text(snapshot, snapshot.text)  # fills a cache, to keep slow work out of the transaction
    with transaction.atomic() if durable else database.bookkeeping():
        # No joins here: after waiting for the lock, PostgreSQL would give joined rows as they were before.
        record = _at(snapshot.location).select_for_update().first()
        intent = versions.landed_intent(record, snapshot) if record else None
        # The intent is fetched first. If the file still matches the snapshot, the snapshot has that save.
        if not snapshot.is_current():
            return None
        if record is None:
            return _add(snapshot, counting)
        if record.gone and not snapshot.gone and not intent and not _has_had(record, snapshot):
            revoke_tokens(record)  # a new agent has taken the place of a deleted one
        versions.catch_up(record, snapshot, intent)
        summary.summarise(record, snapshot, counting)
        assessment.assess(record, snapshot)
        record.save()
    return record


def _add(snapshot: Snapshot, counting: str) -> AgentRecord | None:
    try:
        first_sight.add([snapshot], counting)
    except IntegrityError:  # another process has just added it, perhaps from other files than ours
        return None
    return _at(snapshot.location).select_related("head", "baseline").get()


def _has_had(record: AgentRecord, snapshot: Snapshot) -> bool:
    return not snapshot.error and record.versions.filter(text_id=snapshot.version).exists()
