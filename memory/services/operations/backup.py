"""Writes the database, the memory files and the settings to a zip archive, which `restore_backup` reads."""

import json
import os
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from django.contrib.sessions.models import Session
from django.utils import timezone

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import AlreadyExists, Unreadable
from memory.core.store.catalog import Catalog
from memory.core.store.snapshot import Snapshot
from memory.models import Intent, MemoryRecord, SignInLink
from memory.services import database
from memory.services.index import scan
from memory.services.operations import archived_database, archived_files, archived_settings, health
from memory.services.progress import Track, untracked

FORMAT = 4
MANIFEST = "manifest.json"
DATABASE = "database.sqlite3"


@dataclass(frozen=True)
class BackupReport:
    memories: int
    notes: list[str]


def variables() -> dict[str, object]:
    """The variables that affect which lines a prompt has. A restore warns if they differ."""
    return {"WUNDERLAND_TOKEN_BUDGET": environment().budget, "WUNDERLAND_ENCODING": environment().encoding}


def back_up(path: Path, track: Track = untracked) -> BackupReport:
    """Write the archive. The server may keep running.

    If a file changes meanwhile, the archive gets the text that the copy of the database has for it.
    """
    if os.path.lexists(path):
        raise AlreadyExists(f"{path} already exists. Choose another name.")
    if damage := health.damage():  # otherwise scheduled backups would replace every good archive
        raise database.damaged(damage)
    scan.scan(track=track)
    scan.all_users()
    catalog = Catalog()
    if catalog.problem:
        raise Unreadable(catalog.problem)
    with files.writing_to(path), tempfile.TemporaryDirectory(prefix=".backup-", dir=path.parent) as scratch:
        copy = Path(scratch, DATABASE)
        partial = Path(scratch, "archive.zip")
        manifest = {
            "format": FORMAT,
            "made_at": timezone.now().isoformat(),
            "variables": variables(),
            **archived_files.places(catalog),
        }
        archived_database.save_to(copy, track)
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            with archived_database.in_place_of_ours(copy):
                for temporary in (Intent, Session, SignInLink):
                    temporary.objects.all().delete()
                report = _archive_memories(archive, catalog, track)
            manifest["configs"] = _archive_settings(archive, catalog, report.notes)
            archive.writestr(MANIFEST, json.dumps(manifest, indent=2))
            archive.write(copy, DATABASE)
        files.move_into_place(partial, path)
    return report


def _archive_memories(archive: zipfile.ZipFile, catalog: Catalog, track: Track) -> BackupReport:
    count = 0
    notes = []
    locations = [each for agent in catalog.all() for each in (*agent.of_each_memory(), *agent.of_each_user())]
    for location in track(locations, "Archiving memories"):
        if archived_files.is_left_to_git(location):
            continue
        snapshot = Snapshot.take(location)
        rows = MemoryRecord.objects.filter(agent__root=str(location.root), agent__folder=location.name)
        memory = rows.filter(name=location.memory).select_related("head").first()
        head = memory.head.text.content if memory and memory.head and not memory.head.deleted else None
        data = snapshot.contents.data if snapshot.contents else None
        if snapshot.error and data is None:
            notes.append(
                f"{location.memory} of {location.id} cannot be read, so its last version in the history was "
                f"archived: {snapshot.error}"
            )
        if data is None or not (snapshot.error or snapshot.text == head):
            data = None if head is None else snapshot.decoded.encode(head)
        if data is not None:
            name = archived_files.name_in_archive(catalog, location)
            archive.writestr(name, data)
            if location.user:
                archive.writestr(archived_files.name_file_of(name), location.user)
            count += 1
    return BackupReport(count, notes)


def _archive_settings(archive: zipfile.ZipFile, catalog: Catalog, notes: list[str]) -> dict[str, object]:
    """Archive the companion files. Returns each agent's settings, by its main memory's archive name."""
    configs: dict[str, object] = {}
    for agent in catalog.local():
        for name in archived_settings.companions_of(agent):
            try:
                if contents := files.read(archived_settings.companion_target(agent, name)):
                    archive.writestr(archived_files.name_in_archive(catalog, agent.of(name)), contents.data)
            except Unreadable as error:
                notes.append(f"{name} of {agent.id} is not archived: {error}")
        try:
            settings = archived_settings.settings_of(agent.runtime)
            configs[archived_files.name_in_archive(catalog, agent)] = settings
        except Unreadable as error:
            notes.append(f"The settings of {agent.id} are not archived: {error}")
    return configs
