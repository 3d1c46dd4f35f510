"""Restores an archive that `backup` made. It works even if the present database is damaged."""

import json
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from django.db import DatabaseError, connection

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import AlreadyExists, InvalidInput, Unavailable
from memory.core.runtimes.runtime_config import real
from memory.core.store import added, atomic_save, mirrors, user_folders
from memory.models import Purge, User, Version
from memory.services import database, database_copies, decisions_file, purged_text
from memory.services.index import scan
from memory.services.operations import archived_database, archived_files, backup, health, later_decisions
from memory.services.operations.archived_files import Unpacked
from memory.services.operations.backup import DATABASE, FORMAT, MANIFEST, BackupReport
from memory.services.operations.later_decisions import InForce, Moment, Repeated
from memory.services.progress import Track, untracked

_MALFORMED = zipfile.BadZipFile, zlib.error, sqlite3.Error, DatabaseError, LookupError, TypeError, ValueError
_FIRST_WITH_KEYS = 4  # earlier formats' fingerprints need the secret key, which no backup has


@dataclass(frozen=True)
class _Archive:
    unpacked: Unpacked
    moment: Moment
    format: int
    made: str  # " of DATE TIME UTC", or "" for the first release, which stored no time
    variables: dict[str, object]


@dataclass(frozen=True)
class _Present:
    """The database that is to be replaced."""

    usable: bool
    obstacle: str  # describes what a restore would replace. Empty if there is nothing to lose
    in_force: InForce | None  # None if the database is empty or cannot be read


def restore(
    path: Path, warn: Callable[[str], None], *, force: bool = False, track: Track = untracked
) -> BackupReport:
    """Restore an archive. Replacing existing data needs `force`, and keeps a copy of that data.

    Before anything changes, `warn` is told which later decisions stay in force, and what to check afterwards.
    """
    data_dir = environment().data_dir
    with files.writing_to(data_dir), tempfile.TemporaryDirectory(dir=data_dir) as scratch:
        copy = Path(scratch, DATABASE)
        archive = _unpack(path, copy)
        if connection.vendor == "sqlite":
            _refuse_special_files([Path(connection.settings_dict["NAME"])])
        present = _inspect_database(archive.moment)
        with archived_database.in_place_of_ours(copy):
            repeated = later_decisions.repeat(present.in_force) if present.in_force else Repeated()
            warnings = [
                *repeated.messages,
                *later_decisions.warnings_about_machines(),
                *_warnings(archive, present),
            ]
            unpacked = archive.unpacked.scrubbed(purged_text.scrubbed)
        unpacked = unpacked.after_decisions(repeated.renamed, repeated.erased)
        _refuse_special_files([each.target for each in unpacked.files])
        in_the_way = _in_the_way(unpacked)
        for sentence in warnings:
            warn(sentence)
        if not force and (obstacles := list(filter(None, [present.obstacle, *map(str, in_the_way)]))):
            raise AlreadyExists(
                f"Nothing was restored, because it would replace {'; '.join(obstacles[:5])}. "
                "Stop the server and add --force, which keeps a copy of everything it replaces."
            )
        if connection.vendor == "sqlite" and not present.usable and archived_database.is_open_elsewhere():
            raise Unavailable(
                "Nothing was restored, because another program has the database open, and would go on using "
                "the old one. Stop the server and any `mcp` command, and try again."
            )
        earlier_copies = database_copies.of_restores()
        for original, aside in in_the_way.items():
            with files.writing_to(aside):
                aside.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(original, aside)
        with decisions_file.withheld():
            kept = [*in_the_way.values(), *_load(copy, present, track)]
            _restore_files(unpacked, track)
            notes = [note for config in unpacked.configs for note in config.restore()]
    scan.scan(track=track)
    scan.all_users()
    notes += later_decisions.finish(
        [each for each in database_copies.of_restores() if each not in earlier_copies]
    )
    memories = {each.target for each in unpacked.files if not each.companion}
    return BackupReport(len(memories), [*(f"Kept {each}." for each in kept), *notes])


def _unpack(path: Path, copy: Path) -> _Archive:
    """Check the whole archive, and migrate its database, before changing anything."""
    if files.is_special(path):
        raise InvalidInput(f"{path} is not a regular file. Name an archive that `backup` made.")
    too_new = InvalidInput(f"{path} is from a newer Wunderland Memory. Upgrade, then restore it.")
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _upgraded(json.loads(archive.read(MANIFEST)))
            if manifest["format"] > FORMAT:
                raise too_new
            with archive.open(DATABASE) as packed, copy.open("wb") as written:
                shutil.copyfileobj(packed, written)
            entries = [each for each in archive.infolist() if each.filename not in (MANIFEST, DATABASE)]
            unpacked = archived_files.unpack(archive, manifest, entries)
        made_at = manifest["made_at"]
        made = f" of {datetime.fromisoformat(made_at):%Y-%m-%d %H:%M} UTC" if made_at else ""
        variables = backup.variables() | manifest["variables"]
        with archived_database.in_place_of_ours(copy):
            if damage := health.damage():
                raise ValueError(damage)
            if database.is_from_newer_release():
                raise too_new
            with connection.cursor() as cursor:  # every release has this column
                moves = [(str(here), there) for there, here in unpacked.roots.items()]
                cursor.executemany("UPDATE memory_agentrecord SET root = %s WHERE root = %s", moves)
            database.migrate()
            return _Archive(unpacked, Moment.read(), manifest["format"], made, variables)
    except FileNotFoundError:
        raise InvalidInput(f"{path} does not exist. Check the path.") from None
    except _MALFORMED as error:
        if files.is_disk_full(copy):
            raise Unavailable(f"The disk of {environment().data_dir} is full. Free some space.") from error
        raise InvalidInput(f"{path} is damaged, or was not made by `backup`. Use another copy.") from error


def _upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """The manifest, with defaults for the keys that earlier formats lack."""
    missing = {
        "made_at": "",
        "variables": {},
        "home": str(real("~")),
        "added": [],
        "profiles": {},
        "configs": {},
    }
    return missing | manifest


def _refuse_special_files(targets: list[Path]) -> None:
    for target in filter(files.is_special, targets):
        raise InvalidInput(f"Nothing was restored, because {target} is not a regular file. Move it away.")


def _differs(target: Path, data: bytes) -> bool:
    stamp = files.stamp(target)
    with files.writing_to(target):
        return stamp is not None and (stamp.size != len(data) or target.read_bytes() != data)


def _inspect_database(archived: Moment) -> _Present:
    try:
        if database.is_empty():
            return _Present(True, "", None)
        database.prepare()
    except database.Unusable:
        if connection.vendor == "postgresql" and not (connection.connection and connection.is_usable()):
            raise  # there is no server to restore into
        return _Present(False, "the database, which this release cannot open", None)
    try:
        in_force = InForce.read(archived)
        has_decisions = in_force.tokens or in_force.purges or in_force.erasures
        used = has_decisions or Version.objects.exists() or User.objects.count() > 1
    except DatabaseError:
        return _Present(False, "the database, which is damaged", None)
    if health.damage(thorough=True):
        return _Present(False, "the database, which is damaged", in_force)
    return _Present(True, "the database, which has history" if used else "", in_force)


def _warnings(archive: _Archive, present: _Present) -> Iterator[str]:
    """Warn of what a restore cannot put right. The models must be connected to the archive's database."""
    if present.in_force is None or not present.in_force.descends_from_backup:
        yield (
            f"The database has no record of what happened after the backup{archive.made}. Repeat any "
            "revocation, change of policy, purge or erasure made since then. An agent whose folder was "
            "renamed since then will be there under both names."
        )
    known = [each.created_at for each in present.in_force.purges] if present.in_force else []
    unkeyed = Purge.objects.exclude(fingerprint="").exclude(created_at__in=known)
    if archive.format < _FIRST_WITH_KEYS and unkeyed.exists():
        yield (
            "This backup is from an earlier release, whose purges block their text only with the original "
            "secret key. If this machine has a different key, set WUNDERLAND_SECRET_KEY to the original, "
            "and restore into an empty database."
        )
    yield from (each.problem for each in archive.unpacked.added if each.problem)
    for name, value in backup.variables().items():
        if (earlier := archive.variables[name]) != value:
            yield (
                f"{name} was {earlier} in the backup, and is {value} here. Set it as it was to get the same "
                "prompts."
            )


def _in_the_way(unpacked: Unpacked) -> dict[Path, Path]:
    """Map each file that the restore would overwrite to the path for its copy.

    A copy of one of our own memories lies beside the original, so that erasing a user deletes it too. Other
    copies go to the data folder, since the original may be in a git checkout.
    """
    suffix = database_copies.restore_suffix()
    folder = environment().data_dir / f"files{suffix}"
    copies = {}
    for each in unpacked.files:
        if not _differs(each.target, each.data):
            continue
        if each.location.runtime.documented and not each.companion:
            copies[each.target] = each.target.with_name(each.target.name + suffix)
        else:
            copies[each.target] = folder / each.location.id / (each.companion or each.location.memory)
    for config in unpacked.configs:
        if config.is_in_the_way:
            copies[config.agent.config_path] = folder / config.agent.id / config.agent.config_path.name
    return copies


def _load(copy: Path, present: _Present, track: Track) -> list[str]:
    try:
        return archived_database.load_from(copy, track, keep=bool(present.obstacle), usable=present.usable)
    except DatabaseError as error:
        cause = str(error).partition("\n")[0]
        raise Unavailable(
            f"Nothing was restored, because the database refused: {cause}. Fix that, or use an empty "
            "database."
        ) from error


def _restore_files(unpacked: Unpacked, track: Track) -> None:
    # Agents that were added since the backup stay, unless an archived agent has the same id or path.
    restored = unpacked.added
    taken = {each for entry in restored for each in (entry.id, entry.path)}
    with added.changing() as entries:
        entries[:] = [*restored, *(entry for entry in entries if taken.isdisjoint((entry.id, entry.path)))]
    for agent in unpacked.synced:
        if agent.profile:
            mirrors.write(agent.folder, agent.profile)
    for each in track(unpacked.files, "Restoring memories"):
        location = each.location
        with files.locked(each.target) if each.companion else atomic_save.locked(location):
            if location.user:
                user_folders.note_user(location.folder, location.user)
            if _differs(each.target, each.data) or not each.target.exists():
                files.replace(each.target, each.data)
