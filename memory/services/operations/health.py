"""Checks the database for damage and the disks for space: thoroughly for `doctor`, cheaply for monitors."""

import math
import threading
import time
from contextlib import suppress
from pathlib import Path

from django.db import DatabaseError, connection

from memory.core import files
from memory.core.environment import environment
from memory.models import AgentRecord
from memory.services import database
from memory.services.index import watcher

_WAIT_SECONDS = 0.25
_SHORTEST_PAUSE_SECONDS = 2
_PAUSE_FACTOR = 100  # so that checks take 1% of the time, however large the database is


def damage(*, thorough: bool = False) -> str:
    """Read the whole database, and return the first damage found, or "". Other errors are raised.

    A `thorough` check also compares SQLite's indexes with their tables, and reads PostgreSQL's long values.
    """
    try:
        with connection.cursor() as cursor:
            if connection.vendor == "sqlite":
                cursor.execute(f"PRAGMA {'integrity_check' if thorough else 'quick_check'}(1)")
                found = cursor.fetchone()[0].splitlines()[-1]
                return "" if found == "ok" else str(found)
            reading = "sum(length(t::text))" if thorough else "count(t.*)"
            for table in connection.introspection.django_table_names(only_existing=True):
                cursor.execute(f"SELECT {reading} FROM {connection.ops.quote_name(table)} t")
    except DatabaseError as error:
        if not database.is_damage(error):
            raise
        return str(error)
    return ""


def full_disks() -> list[Path]:
    """The folders that we write to whose disks are full. PostgreSQL's disk cannot be seen from here."""
    settings = environment()
    folders = [settings.data_dir, *settings.roots, settings.machines_dir]
    if connection.vendor == "sqlite":
        folders.append(Path(connection.settings_dict["NAME"]).parent)
    return [folder for folder in dict.fromkeys(folders) if files.stamp(folder) and files.is_disk_full(folder)]


def state_of_parts() -> dict[str, str]:
    """The state of the database, the disk and the watcher. It is public, so it names no path."""
    try:
        AgentRecord.objects.exists()
        state = "damaged" if _monitor.has_found_damage() else "ok"
    except DatabaseError as error:
        state = "damaged" if database.is_damage(error) else "failing"
    watching = "running" if watcher.is_running() else "stopped"
    return {"database": state, "disk": "full" if full_disks() else "ok", "watcher": watching}


class _DamageMonitor:
    """Checks for damage in a thread. However often it is asked, it pauses for long between checks."""

    def __init__(self) -> None:
        self._starting = threading.Lock()
        self._due = 0.0
        self._damaged = False

    def has_found_damage(self) -> bool:
        """Return the latest result, and start a check if one is due.

        The caller who starts a check waits a moment, which is long enough for a small database.
        """
        with self._starting:
            if time.monotonic() < self._due:
                return self._damaged
            self._due = math.inf
        check = threading.Thread(target=self._check, name="database check", daemon=True)
        check.start()
        check.join(_WAIT_SECONDS)
        return self._damaged

    def _check(self) -> None:
        """The thread opens a new connection, so no cached page can hide a damaged one."""
        began = time.monotonic()
        try:
            with suppress(DatabaseError):  # a busy or unreachable database may still be sound
                self._damaged = bool(damage())
        finally:
            now = time.monotonic()
            self._due = now + max(_SHORTEST_PAUSE_SECONDS, _PAUSE_FACTOR * (now - began))
            connection.close()


_monitor = _DamageMonitor()
