"""One zip archive of the database and the memory files, and the way back from it."""

import json
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import AlreadyExists, InvalidInput, Unreadable
from memory.core.store import added, mirrors, saving
from memory.core.store.added import Added
from memory.core.store.catalog import Catalog
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.models import User, Version
from memory.services import database
from memory.services.index import scanning
from memory.services.operations import archived_files
from memory.services.progress import Track, untracked

FORMAT = 2

_MANIFEST = "manifest.json"
_DATABASE = "database.sqlite3"


@dataclass(frozen=True)
class BackupReport:
    memories: int
    notes: list[str]


def back_up(path: Path, track: Track = untracked) -> BackupReport:
    """The server may be running: a file that changes meanwhile is archived as the database copy has it."""
    _require_sqlite()
    if path.exists():
        raise AlreadyExists(f"{path} already exists. Choose another name.")
    scanning.scan(track=track)
    catalog = Catalog()
    if catalog.problem:
        raise Unreadable(catalog.problem)
    with files.writing_to(path), tempfile.TemporaryDirectory(prefix=".backup-", dir=path.parent) as scratch:
        copy = Path(scratch, _DATABASE)
        partial = Path(scratch, "archive.zip")
        with (
            closing(sqlite3.connect(copy)) as frozen,
            zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            _copy_database(frozen)
            report = _archive_memories(archive, catalog, frozen, track)
            manifest = {"format": FORMAT, **archived_files.places(catalog)}
            archive.writestr(_MANIFEST, json.dumps(manifest, indent=2))
            archive.write(copy, _DATABASE)
        partial.chmod(0o600)
        partial.replace(path)
    return report


def restore(path: Path, *, force: bool = False, track: Track = untracked) -> BackupReport:
    """Refuses to replace existing data, unless `force` is given, and then keeps a copy of it."""
    _require_sqlite()
    data_dir = environment().data_dir
    with files.writing_to(data_dir), tempfile.TemporaryDirectory(dir=data_dir) as scratch:
        copy = Path(scratch, _DATABASE)
        unpacked = _unpack(path, copy)
        memories = unpacked.memories
        on_disk = {target: target.read_bytes() for target in memories if target.exists()}
        in_the_way = [target for target, data in on_disk.items() if data != memories[target][1]]
        used = Version.objects.exists() or User.objects.count() > 1
        if (used or in_the_way) and not force:
            obstacles = [*(["the database, which has history"] if used else []), *map(str, in_the_way)]
            raise AlreadyExists(
                f"Nothing was restored, because it would replace {', '.join(obstacles[:5])}. "
                "Stop the server and add --force, which keeps a copy of everything it replaces."
            )
        notes = _set_aside({path: memories[path][0] for path in in_the_way}, database_too=used)
        _restore_added(unpacked.added)
        for agent in unpacked.synced:
            if agent.profile:
                mirrors.write(agent.folder, agent.profile)
        for target, (location, data) in track(list(memories.items()), "Restoring memories"):
            with saving.locked(location):
                files.replace(target, data)
        _load_database(copy, unpacked.roots)
    database.prepare()
    scanning.scan(track=track)
    return BackupReport(len(memories), notes)


def _require_sqlite() -> None:
    if connection.vendor != "sqlite":
        raise InvalidInput(
            "This command is for SQLite. Use your database's own tools, and copy the agent folders."
        )


def _copy_database(target: sqlite3.Connection) -> None:
    connection.ensure_connection()
    connection.connection.backup(target)
    target.execute("PRAGMA journal_mode=DELETE")  # so that the copy is one file, without a WAL
    with target:
        for table in ("memory_intent", "django_session", "memory_signinlink"):
            target.execute(f"DELETE FROM {table}")


def _archive_memories(
    archive: zipfile.ZipFile, catalog: Catalog, frozen: sqlite3.Connection, track: Track
) -> BackupReport:
    count = 0
    notes = []
    locations = [location for agent in catalog.all() for location in agent.of_each_memory()]
    for location in track(locations, "Archiving memories"):
        snapshot = Snapshot.take(location)
        head = _archived_head(frozen, location)
        data = snapshot.contents.data if snapshot.contents else None
        if snapshot.error and data is None:
            notes.append(
                f"{location.memory} of {location.id} is archived as its history last has it: {snapshot.error}"
            )
        if data is None or not (snapshot.error or snapshot.text == head):
            data = None if head is None else snapshot.decoded.encode(head)
        if data is not None:
            archive.writestr(archived_files.name_in_archive(catalog, location), data)
            count += 1
    return BackupReport(count, notes)


def _archived_head(frozen: sqlite3.Connection, location: Location) -> str | None:
    row = frozen.execute(
        """SELECT text.lines FROM memory_agentrecord agent
           JOIN memory_memoryrecord memory ON memory.agent_id = agent.id
           JOIN memory_version head ON head.id = memory.head_id AND NOT head.deleted
           JOIN memory_text text ON text.id = head.stored_text_id
           WHERE agent.root = ? AND agent.folder = ? AND memory.name = ?""",
        (str(location.root), location.name, location.memory),
    ).fetchone()
    return row[0] if row else None


def _unpack(path: Path, copy: Path) -> archived_files.Unpacked:
    """Check the whole archive before changing anything."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest: Any = json.loads(archive.read(_MANIFEST))
            if manifest["format"] > FORMAT:
                raise _too_new(path)
            with archive.open(_DATABASE) as packed, copy.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
            _check_database(path, copy)
            entries = [each for each in archive.infolist() if each.filename not in (_MANIFEST, _DATABASE)]
            return archived_files.unpack(archive, manifest, entries)
    except FileNotFoundError:
        raise InvalidInput(f"{path} does not exist. Check the path.") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        sqlite3.Error,
        IsADirectoryError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise InvalidInput(f"{path} is damaged, or was not made by `backup`. Use another copy.") from error


def _check_database(path: Path, copy: Path) -> None:
    with closing(sqlite3.connect(copy)) as archived:
        applied = set(archived.execute("SELECT app, name FROM django_migrations WHERE app = 'memory'"))
    if applied - MigrationLoader(None).disk_migrations.keys():
        raise _too_new(path)


def _too_new(path: Path) -> InvalidInput:
    return InvalidInput(f"{path} is from a newer Wunderland Memory. Upgrade, then restore it.")


def _restore_added(restored: list[Added]) -> None:
    """Agents that were added since the backup stay on the list, unless they have an archived one's place."""
    taken = {each for entry in restored for each in (entry.id, entry.path)}
    with added.changing() as entries:
        entries[:] = [*restored, *(entry for entry in entries if taken.isdisjoint((entry.id, entry.path)))]


def _set_aside(memories: dict[Path, Location], *, database_too: bool) -> list[str]:
    """Another runtime's folder may be a git checkout, so a copy of its file goes into the data folder."""
    suffix = f".before-restore-{timezone.now():%Y%m%d-%H%M%S-%f}"
    data_dir = environment().data_dir
    kept = []
    for path, location in memories.items():
        copy = path.with_name(path.name + suffix)
        if not location.runtime.documented:
            copy = data_dir / f"files{suffix}" / location.id / location.memory
            copy.parent.mkdir(parents=True, exist_ok=True)
        kept.append(shutil.copy2(path, copy))
    if database_too:
        kept.append(data_dir / f"memory.sqlite3{suffix}")
        with closing(sqlite3.connect(kept[-1])) as target:
            connection.connection.backup(target)
    return [f"Kept {path}." for path in kept]


def _load_database(copy: Path, roots: dict[str, Path]) -> None:
    with closing(sqlite3.connect(copy)) as archived:
        with archived:
            moves = [(str(here), there) for there, here in roots.items()]
            archived.executemany("UPDATE memory_agentrecord SET root = ? WHERE root = ?", moves)
        connection.ensure_connection()
        archived.backup(connection.connection)
    connection.close()
