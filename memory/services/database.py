"""Getting the database ready, and saying plainly when it is not."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.core.management import call_command
from django.db import DatabaseError, OperationalError, close_old_connections, connection, transaction
from django.db.migrations.executor import MigrationExecutor

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import Unavailable

_MIGRATION_LOCK = 0x574D
_LONGEST_PAUSE_SECONDS = 0.1
_T = TypeVar("_T")


def prepare() -> None:
    """Create or migrate the database, if it needs it. Several processes may start at once."""
    try:
        with files.locked(environment().data_dir / "migration"), _alone_on_postgresql():
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except DatabaseError as error:
        raise Unavailable(
            f"The database {describe()} cannot be opened: {_first_line(error)}. "
            "Check WUNDERLAND_DATA_DIR and DATABASE_URL."
        ) from error


def describe() -> str:
    return f"{connection.settings_dict['NAME']} ({connection.display_name})"


def is_reachable() -> bool:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError:
        return False
    return True


def unavailable(error: OperationalError) -> Unavailable:
    cause = _first_line(error)
    if "locked" in cause:
        return Unavailable("The database is busy: another program is writing to it. Try again in a moment.")
    return Unavailable(f"The database refused: {cause}. Check its disk and permissions, and try again.")


@contextmanager
def reporting_faults() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        raise unavailable(error) from error


def in_worker(work: Callable[[], _T]) -> _T:
    """Run `work` outside a Django request, where nothing else closes stale connections."""
    close_old_connections()
    with reporting_faults():
        return work()


@contextmanager
def bookkeeping() -> Iterator[None]:
    """A transaction without fsync, which a power cut may undo. For logs, counters and the like."""
    relax = connection.vendor == "sqlite" and not connection.in_atomic_block
    if relax:
        _pragma("synchronous=NORMAL")
    try:
        with transaction.atomic():
            yield
    finally:
        if relax:
            _pragma("synchronous=FULL")


@contextmanager
def giving_way() -> Iterator[None]:
    """Around one of many transactions in a row. SQLite's writers poll, and would never find its lock free."""
    began = time.monotonic()
    yield
    if connection.vendor == "sqlite":
        time.sleep(min(time.monotonic() - began, _LONGEST_PAUSE_SECONDS))


@contextmanager
def _alone_on_postgresql() -> Iterator[None]:
    """Other machines have data folders of their own, so a file lock does not keep them out."""
    shared = connection.vendor == "postgresql"
    with connection.cursor() as cursor:
        if shared:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        try:
            yield
        finally:
            if shared:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])


def _pragma(setting: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA {setting}")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
