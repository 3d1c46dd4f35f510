"""Reads a memory's file before each use, and records any outside edit or crashed save.

A call needs only the history to be up to date, while a page needs the index too. No file is locked or
written. `scan` and `watcher` call this for memories that nobody has opened.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from django.db import IntegrityError

from memory.core import files, lock_queues
from memory.core.errors import DeletedMeanwhile, NotFound
from memory.core.store.catalog import Catalog
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.models import AgentRecord, MemoryRecord
from memory.services import call_sql, purged_text, transactions
from memory.services.call_sql import MemoryRows
from memory.services.history import lines, versions
from memory.services.index import derive, end_users, new_agents, summary
from memory.services.transactions import Overtaken

_ATTEMPTS = 20


def observe(location: Location, *, new: bool = False, in_call: bool = False) -> tuple[MemoryRecord, Snapshot]:
    """Bring a memory's history and index up to date with its file, and return its row and a snapshot.

    Pass `new` for a memory that is being created, so that its missing file is not waited for. With `in_call`,
    comparing it with the agent's other files is left for later.
    """
    rows = call_sql.memory_rows(location)
    expected = _had_file(rows.memory) if rows else not new
    snapshot = Snapshot.take(location, expected=expected)
    if rows and _is_recorded(rows, snapshot) and is_indexed(rows.memory, snapshot):
        if snapshot.stamps.settled and not rows.memory.settled:  # so that a scan need not read it again
            with transactions.atomic_without_fsync():
                call_sql.settle(rows.memory)
        return rows.memory, snapshot
    return _catch_up(location, expected=expected, with_index=True, in_call=in_call)


def for_call(location: Location, rows: MemoryRows) -> tuple[MemoryRows, Snapshot]:
    """Like `observe`, for a call that has just loaded `rows`. The index may stay stale."""
    expected = _had_file(rows.memory)
    snapshot = Snapshot.take(location, expected=expected)
    if _is_recorded(rows, snapshot):
        return rows, snapshot
    memory, snapshot = _catch_up(location, expected=expected, with_index=False, in_call=True)
    # Finishing a crashed save may have carried out a decision, so load the rows again.
    if (again := call_sql.memory_rows(location, rows.caller_name)) is None:
        raise DeletedMeanwhile
    return replace(again, memory=memory), snapshot


def index_without_file(location: Location) -> None:
    """Index a memory whose folder is missing. That may be a rename, so no deletion is recorded."""
    with alone(location), suppress(Overtaken):
        if (rows := call_sql.memory_rows(location)) and rows.memory.unindexed_from:
            snapshot = Snapshot.take(location, expected=False)
            derive.index(rows, snapshot, summary.counting_settings(location.environment))


def is_indexed(memory: MemoryRecord, snapshot: Snapshot) -> bool:
    """Whether the figures and findings in the memory's row are up to date with its files."""
    if not memory.files_digest:
        return False
    return summary.is_current(memory, snapshot, summary.counting_settings(snapshot.location.environment))


def check_exists(memory: MemoryRecord) -> None:
    """Raise if the memory was erased after it was opened, since observing it would create its rows again."""
    if not (end_users.is_stand_in(memory) or MemoryRecord.objects.filter(pk=memory.pk).exists()):
        raise DeletedMeanwhile


def has_just_gone(location: Location) -> bool:
    """Whether the agent has been deleted since it was located."""
    now = Catalog().locate(location.root, location.name)
    return location.listed and not (now and now.listed)


@contextmanager
def alone(location: Location) -> Iterator[None]:
    """Let one thread at a time record a memory's changes, so that others do not repeat the work."""
    refusal = f"A large change to {location.id} is still being recorded. Try again in a moment."
    with lock_queues.turn(f"recording {location.memory_path}", files.LOCK_SECONDS, refusal):
        yield


def _had_file(memory: MemoryRecord) -> bool:
    return bool(memory.head and not memory.head.deleted)


def _may_add_version(memory: MemoryRecord) -> bool:
    """Whether another version can be added before indexing. Only harmless ones may be indexed together."""
    return not (memory.unindexed_from and memory.head and not memory.head.harmless)


def _has_same_stamp(memory: MemoryRecord, snapshot: Snapshot) -> bool:
    """Whether the file is untouched. Its line ends or its link can change while its text stays the same."""
    return versions.lasting_stamp(snapshot) in ("", memory.last_stamp)


def _is_recorded(rows: MemoryRows, snapshot: Snapshot) -> bool:
    memory = rows.memory
    return (
        versions.is_recorded(memory, snapshot)
        and _has_same_stamp(memory, snapshot)
        and _may_add_version(memory)
        and not memory.blame_pending
        # A save that finished after the rows were read has changed the file, so the first check covers it.
        and not (rows.has_intent and versions.landed_intent(memory, snapshot))
    )


def _catch_up(
    location: Location, *, expected: bool, with_index: bool, in_call: bool
) -> tuple[MemoryRecord, Snapshot]:
    with alone(location):
        for attempt in range(_ATTEMPTS):
            rows = call_sql.memory_rows(location)
            counting = summary.counting_settings(location.environment)
            snapshot = Snapshot.take(location, expected=expected or attempt > 0)
            with suppress(Overtaken):
                rows = rows or _add(snapshot, counting)
                return _record_and_index(rows, snapshot, counting, with_index, in_call), snapshot
    raise files.keeps_changing(location.memory_path)


def _record_and_index(
    rows: MemoryRows, snapshot: Snapshot, counting: str, with_index: bool, in_call: bool
) -> MemoryRecord:
    """Raises `Overtaken` if the file has changed since the snapshot, or the rows since they were read."""
    memory = rows.memory
    may_have_intent = rows.has_intent or not versions.is_recorded(memory, snapshot)
    while True:
        if memory.blame_pending and memory.head:
            lines.finish(memory, memory.head)
        if not _may_add_version(memory):
            memory = derive.index(replace(rows, memory=memory), snapshot, counting, in_call=in_call)
        intent = versions.landed_intent(memory, snapshot) if may_have_intent else None
        if not intent and versions.is_recorded(memory, snapshot):
            break
        # The intent was fetched before this check. So if the file still matches the snapshot, the snapshot
        # includes that save.
        if not snapshot.is_current():
            raise Overtaken
        if intent:
            memory = versions.record_save(memory, snapshot, intent)
        else:
            if rows.any_purges and snapshot.contents:
                purged_text.note_return(
                    [snapshot.text], known=memory.head.text.content if memory.head else ""
                )
            memory = versions.record_outside_edit(memory, snapshot)
    is_wanted = with_index and not summary.is_current(memory, snapshot, counting)
    if is_wanted or not _has_same_stamp(memory, snapshot):
        memory = derive.index(replace(rows, memory=memory), snapshot, counting, in_call=in_call)
    return memory


def _add(snapshot: Snapshot, counting: str) -> MemoryRows:
    """Create the memory's row, and its agent's row if the agent is new."""
    location = snapshot.location
    record = AgentRecord.objects.filter(root=str(location.root), folder=location.name).first()
    if record and location.user:
        end_users.add(record, location)
    elif record:
        record.memories.get_or_create(name=location.memory)
    else:
        snapshots = [
            snapshot if each.memory == location.memory else Snapshot.take(each)
            for each in location.of_each_memory()
        ]
        # The agent was renamed or deleted just now, and its row with it.
        if (snapshot.gone and snapshot.runtime.documented) or has_just_gone(location):
            raise NotFound(f"The folder of {location.id} is gone. It may have been renamed or deleted.")
        if snapshot.is_current() and not new_agents.follow_renames(snapshots[:1]):
            with suppress(IntegrityError):  # another process has just added it
                new_agents.add([snapshots], counting)
    if (rows := call_sql.memory_rows(location)) is None:
        raise Overtaken
    return rows
