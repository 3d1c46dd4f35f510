"""One zip archive of the database and the memory files, and the way back from it."""

import json
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from memory.core import files, limits
from memory.core.environment import environment
from memory.core.errors import AlreadyExists, InvalidInput
from memory.core.store import links
from memory.core.store.catalog import MEMORY_NAME, Catalog, Location
from memory.core.store.snapshot import Snapshot
from memory.models import User, Version
from memory.services import database
from memory.services.index import scanning
from memory.services.progress import Track, untracked

FORMAT = 1

_MANIFEST = "manifest.json"
_DATABASE = "database.sqlite3"


@dataclass(frozen=True)
class Report:
    memories: int
    notes: list[str]


def back_up(path: Path, track: Track = untracked) -> Report:
    """The server may be running: a file that changes meanwhile is archived as the database copy has it."""
    _require_sqlite()
    if path.exists():
        raise AlreadyExists(f"{path} already exists. Choose another name.")
    scanning.scan(track=track)
    catalog = Catalog()
    with files.writing_to(path), tempfile.TemporaryDirectory(prefix=".backup-", dir=path.parent) as scratch:
        copy = Path(scratch, _DATABASE)
        partial = Path(scratch, "archive.zip")
        with (
            closing(sqlite3.connect(copy)) as frozen,
            zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            _copy_database(frozen)
            report = _archive_memories(archive, catalog, frozen, track)
            manifest = {"format": FORMAT, "roots": [str(root) for root in catalog.listings]}
            archive.writestr(_MANIFEST, json.dumps(manifest, indent=2))
            archive.write(copy, _DATABASE)
        partial.chmod(0o600)
        partial.replace(path)
    return report


def restore(path: Path, *, force: bool = False, track: Track = untracked) -> Report:
    """Refuses to replace existing data, unless `force` is given, and then keeps a copy of it."""
    _require_sqlite()
    data_dir = environment().data_dir
    with files.writing_to(data_dir), tempfile.TemporaryDirectory(dir=data_dir) as scratch:
        copy = Path(scratch, _DATABASE)
        roots, memories = _unpack(path, copy)
        on_disk = {target: target.read_bytes() for target in memories if target.exists()}
        in_the_way = [target for target, data in on_disk.items() if data != memories[target]]
        used = Version.objects.exists() or User.objects.count() > 1
        if (used or in_the_way) and not force:
            obstacles = [*(["the database, which has history"] if used else []), *map(str, in_the_way)]
            raise AlreadyExists(
                f"Nothing was restored, because it would replace {', '.join(obstacles[:5])}. "
                "Stop the server and add --force, which keeps a copy of everything it replaces."
            )
        notes = _set_aside(in_the_way, database_too=used)
        for target, data in track(list(memories.items()), "Restoring memories"):
            with files.locked(target):
                files.replace(target, data)
        _load_database(copy, roots)
    database.prepare()
    scanning.scan(track=track)
    return Report(len(memories), notes)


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
) -> Report:
    count = 0
    notes = []
    for location in track(catalog.all(), "Archiving memories"):
        folder = f"roots/{list(catalog.listings).index(location.root)}/{location.name}"
        snapshot = Snapshot.take(location)
        head = _archived_head(frozen, location)
        data = snapshot.contents.data if snapshot.contents else None
        if snapshot.error and data is None:
            notes.append(f"{location.id} is archived as its history last has it: {snapshot.error}")
        if data is None or not (snapshot.error or snapshot.text == head):
            data = None if head is None else snapshot.decoded.encode(head)
        if data is not None:
            archive.writestr(f"{folder}/{MEMORY_NAME}", data)
            count += 1
    return Report(count, notes)


def _archived_head(frozen: sqlite3.Connection, location: Location) -> str | None:
    row = frozen.execute(
        """SELECT text.content FROM memory_agentrecord agent
           JOIN memory_version head ON head.id = agent.head_id AND NOT head.deleted
           JOIN memory_text text ON text.version = head.text_id
           WHERE agent.root = ? AND agent.folder = ?""",
        (str(location.root), location.name),
    ).fetchone()
    return row[0] if row else None


def _unpack(path: Path, copy: Path) -> tuple[dict[str, Path], dict[Path, bytes]]:
    """Check the whole archive before changing anything. Returns its roots and files by their paths here."""
    catalog = Catalog()
    try:
        with zipfile.ZipFile(path) as archive:
            manifest: Any = json.loads(archive.read(_MANIFEST))
            if manifest["format"] > FORMAT:
                raise _too_new(path)
            with archive.open(_DATABASE) as packed, copy.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
            _check_database(path, copy)
            roots = _matching_roots(manifest["roots"])
            memories = {}
            for entry in archive.infolist():
                if entry.filename not in (_MANIFEST, _DATABASE):
                    _, number, name, file_name = PurePosixPath(entry.filename).parts
                    if (
                        name.startswith(".")
                        or file_name != MEMORY_NAME
                        or entry.file_size > limits.FILE_BYTES
                    ):
                        raise ValueError(entry.filename)
                    location = catalog.at(roots[manifest["roots"][int(number)]], name)
                    memories[links.memory_target(location)] = archive.read(entry)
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
    return roots, memories


def _check_database(path: Path, copy: Path) -> None:
    with closing(sqlite3.connect(copy)) as archived:
        applied = set(archived.execute("SELECT app, name FROM django_migrations WHERE app = 'memory'"))
    if applied - MigrationLoader(None).disk_migrations.keys():
        raise _too_new(path)


def _too_new(path: Path) -> InvalidInput:
    return InvalidInput(f"{path} is from a newer Wunderland Memory. Upgrade, then restore it.")


def _matching_roots(archived: list[str]) -> dict[str, Path]:
    """A root keeps its path if that is a root here too. The others are matched in order."""
    here = environment().roots
    if len(here) < len(archived):
        raise InvalidInput(
            f"The backup has {len(archived)} roots: {', '.join(archived)}. "
            "Name as many in WUNDERLAND_AGENTS_DIR."
        )
    spare = (root for root in here if str(root) not in archived)
    return {root: Path(root) if Path(root) in here else next(spare) for root in archived}


def _set_aside(paths: list[Path], *, database_too: bool) -> list[str]:
    suffix = f".before-restore-{timezone.now():%Y%m%d-%H%M%S-%f}"
    kept = [shutil.copy2(path, path.with_name(path.name + suffix)) for path in paths]
    if database_too:
        kept.append(environment().data_dir / f"memory.sqlite3{suffix}")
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
