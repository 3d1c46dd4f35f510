"""How an outside edit is noticed: every use of a memory first reads its file, and records what is new.

`scanning` and `watcher` bring memories here that nobody has opened.
"""

from django.db import IntegrityError, transaction

from memory.core import files
from memory.core.findings import checks
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.models import AgentRecord, MemoryRecord
from memory.services import database
from memory.services.index import assessment, first_sight, namesakes, summary, totals, versions

_ATTEMPTS = 20


def observe(location: Location, *, new: bool = False) -> tuple[MemoryRecord, Snapshot]:
    """A memory's file, and its record once that has caught up with it. No file is locked or written.

    Give `new` for a memory that is only just being created, whose file need not be waited for.
    """
    memory = _known(location)
    had_file = bool(memory.head and not memory.head.deleted) if memory else not new
    counting = summary.counting_settings(location.environment)
    snapshot = Snapshot.take(location, expected=had_file)
    if memory and _is_up_to_date(memory, snapshot, counting):
        return memory, snapshot
    if memory := _catch_up(snapshot, counting):
        return memory, snapshot
    return reindex(location)


def reindex(
    location: Location, *, durable: bool = True, expected: bool = True
) -> tuple[MemoryRecord, Snapshot]:
    """Like `observe`, for a memory that is known to have changed."""
    for _ in range(_ATTEMPTS):
        counting = summary.counting_settings(location.environment)
        snapshot = Snapshot.take(location, expected=expected)
        if memory := _catch_up(snapshot, counting, durable=durable):
            return memory, snapshot
    raise files.keeps_changing(location.memory_path)


def _known(location: Location) -> MemoryRecord | None:
    memories = MemoryRecord.objects.select_related("agent", "head", "baseline")
    return memories.filter(
        agent__root=str(location.root), agent__folder=location.name, name=location.memory
    ).first()


def _is_up_to_date(memory: MemoryRecord, snapshot: Snapshot, counting: str) -> bool:
    return (
        summary.is_current(memory, snapshot, counting)
        and versions.is_recorded(memory, snapshot)
        and not versions.landed_intent(memory, snapshot)
    )


def _catch_up(snapshot: Snapshot, counting: str, *, durable: bool = True) -> MemoryRecord | None:
    """None if the file has changed again since the snapshot was taken."""
    location = snapshot.location
    if snapshot.contents and not snapshot.error:
        checks.in_text(snapshot, snapshot.text)  # fills a cache, to keep slow work out of the transaction
    with transaction.atomic() if durable else database.bookkeeping():
        # No joins here: after waiting for the lock, PostgreSQL would give joined rows as they were before.
        record = (
            AgentRecord.objects.select_for_update()
            .filter(root=str(location.root), folder=location.name)
            .first()
        )
        if record is not None:
            return _update(record, snapshot, counting)
    return _add(snapshot, counting)


def _update(record: AgentRecord, snapshot: Snapshot, counting: str) -> MemoryRecord | None:
    memory, _ = record.memories.get_or_create(name=snapshot.location.memory)
    intent = versions.landed_intent(memory, snapshot)
    # The intent is fetched first. If the file still matches the snapshot, the snapshot has that save.
    if not snapshot.is_current():
        return None
    is_back = record.gone and not snapshot.gone and snapshot.runtime.documented
    if is_back and not intent and not _has_had(memory, snapshot):
        namesakes.end_access(record, versions.UNKNOWN_AUTHOR)
    summary.summarise(memory, snapshot, counting)
    versions.catch_up(memory, snapshot, intent)
    assessment.assess(memory, snapshot)
    totals.save(memory)
    return memory


def _add(snapshot: Snapshot, counting: str) -> MemoryRecord | None:
    location = snapshot.location
    snapshots = [
        snapshot if each.memory == location.memory else Snapshot.take(each)
        for each in location.of_each_memory()
    ]
    if not snapshot.is_current():
        return None
    try:
        first_sight.add([snapshots], counting)
    except IntegrityError:  # another process has just added it, perhaps from other files than ours
        return None
    return _known(location)


def _has_had(memory: MemoryRecord, snapshot: Snapshot) -> bool:
    return not snapshot.error and memory.versions.filter(text_id=snapshot.version).exists()
