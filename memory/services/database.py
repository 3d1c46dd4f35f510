"""Creates and migrates the database, and turns its errors into messages that name the cause and the fix."""

import pkgutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from django.apps import apps
from django.core.exceptions import ObjectDoesNotExist
from django.core.management import call_command
from django.db import (
    DEFAULT_DB_ALIAS,
    DatabaseError,
    Error,
    InterfaceError,
    InternalError,
    OperationalError,
    close_old_connections,
    connection,
    connections,
)
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import QuerySet

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import Busy, ConnectionLost, DeletedMeanwhile, Unavailable
from memory.services import database_copies, decisions_file

# The advisory lock's key. It differs from the first release's, which a pooled connection may hold for ever.
_MIGRATION_LOCK = 0x574D32
_DAMAGE_STATES = ("XX001", "XX002")  # PostgreSQL's codes for corrupted data and indexes
_NO_ANSWER_STATES = ("08", "57P")  # the connection failed, or the server ended it
_FOREIGN_KEY_STATE = "23503"
_DEADLOCK_STATE = "40P01"
_T = TypeVar("_T")


class Unusable(Unavailable):
    """The database cannot be opened, is damaged, or is from a newer release. Retrying will not help."""


def prepare() -> None:
    """Create or migrate the database, if it needs it. Several processes may start at once."""
    with _opening():
        if _is_behind():
            with migrating():
                migrate()
        decisions_file.ensure()


@contextmanager
def migrating() -> Iterator[None]:
    """Hold the migration lock during the block. A SQLite database that needs an upgrade is copied first."""
    with _opening(), files.locked(environment().data_dir / "migration"), _alone_on_postgresql():
        if _is_behind() and connection.vendor == "sqlite":
            database_copies.before_upgrade(_last_number(_applied()), _last_number(_ours_shipped()))
        yield
        if not _is_behind():
            decisions_file.refresh()


def migrate() -> None:
    """Apply the missing migrations. Unlike `prepare`, this takes no lock and keeps no copy."""
    if _is_behind():
        from django.core.management.commands.migrate import Command as DjangoMigrate  # slow to import

        call_command(DjangoMigrate(), verbosity=0, interactive=False, skip_checks=True)


def is_empty() -> bool:
    with _opening():
        return not connection.introspection.table_names()


def is_from_newer_release() -> bool:
    return not _applied() <= _ours_shipped()


def is_damage(error: Exception) -> bool:
    """Whether the stored data is at fault, and not the connection or the query."""
    sqlite_code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
    return sqlite_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or _state(error) in _DAMAGE_STATES


def is_collision(error: Exception) -> bool:
    """Whether PostgreSQL reports a deadlock or a foreign key violation, as concurrent writes can cause."""
    return _state(error) in (_DEADLOCK_STATE, _FOREIGN_KEY_STATE)


def damaged(cause: object) -> Unusable:
    return Unusable(
        f"The database {describe()} is damaged: {_first_line(cause)}. The memory files are not affected. "
        "Stop the server, and run `wunderland-memory restore-backup FILE --force`."
    )


def describe() -> str:
    return f"{connection.settings_dict['NAME']} ({connection.display_name})"


def unavailable(error: Exception) -> Unavailable:
    """The application error for a database fault."""
    if is_damage(error):
        return damaged(error)
    if _is_about_a_deleted_row(error):
        return DeletedMeanwhile()
    cause = _first_line(error)
    state = _state(error)
    is_postgresqls = connection.vendor == "postgresql" and error.__cause__ is not None
    if is_postgresqls and (state is None or state.startswith(_NO_ANSWER_STATES)):
        return ConnectionLost(
            f"The database did not answer: {cause}. Your change may or may not have been saved, so check "
            "before you try again."
        )
    if state == _DEADLOCK_STATE:
        return Busy("Another call was changing the same rows. Try again in a moment.")
    if "locked" in cause:
        return Unavailable("The database is busy: another program is writing to it. Try again in a moment.")
    return Unavailable(f"The database refused: {cause}. Check its disk and permissions, and try again.")


@contextmanager
def reporting_faults() -> Iterator[None]:
    """Raise `Unavailable` in place of a database fault. Errors that are our own bugs pass through."""
    try:
        yield
    except (Error, ObjectDoesNotExist) as error:
        if not is_fault(error):
            raise
        raise unavailable(error) from error


def in_worker(work: Callable[[], _T]) -> _T:
    """Run `work` outside a Django request, where nothing else closes stale connections."""
    close_old_connections()
    with reporting_faults():
        return work()


def delete_if_any(rows: QuerySet[Any]) -> None:
    """Check before deleting, since on SQLite even a delete that matches nothing takes the write lock."""
    if rows.exists():
        rows.delete()


def is_fault(error: Exception) -> bool:
    """Whether the database is busy, full, damaged or unreachable, or a row has just been deleted.

    Any other database error is a bug in our code.
    """
    return (
        isinstance(error, OperationalError | InternalError | InterfaceError)
        or type(error) is DatabaseError
        or _is_about_a_deleted_row(error)
    )


def _is_about_a_deleted_row(error: Exception) -> bool:
    """We fetch by key, and refer to, only rows that we have read. So a missing row was just deleted."""
    return (
        isinstance(error, ObjectDoesNotExist)
        or (type(error) is DatabaseError and "did not affect any rows" in str(error))
        or _state(error) == _FOREIGN_KEY_STATE
        or getattr(error.__cause__, "sqlite_errorcode", 0) == sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY
    )


def _state(error: Exception) -> str | None:
    """The error's SQLSTATE code, or None if it did not come from a PostgreSQL server."""
    return getattr(error.__cause__, "sqlstate", None)


@contextmanager
def _opening() -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        if is_damage(error):
            raise damaged(error) from error
        if isinstance(error, OperationalError) and "locked" in str(error):
            raise unavailable(error) from error
        if connection.vendor == "sqlite" and files.is_disk_full(Path(connection.settings_dict["NAME"])):
            raise Unavailable(f"The disk of the database {describe()} is full. Free some space.") from error
        raise Unusable(
            f"The database {describe()} cannot be opened: {_first_line(error)}. "
            "Check WUNDERLAND_DATA_DIR and WUNDERLAND_DATABASE_URL."
        ) from error


def _applied() -> set[str]:
    return {name for app, name in MigrationRecorder(connection).applied_migrations() if app == "memory"}


def _shipped() -> set[tuple[str, str]]:
    """Each migration's app and name. Every command needs these, so the modules are not imported."""
    return {
        (app.label, module.name)
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path, "migrations"))])
    }


def _ours_shipped() -> set[str]:
    return {name for app, name in _shipped() if app == "memory"}


def _last_number(migrations: set[str]) -> int:
    return int(max(migrations, default="0").partition("_")[0])


def _is_behind() -> bool:
    """Whether migrations are missing. Raises for a newer release's database, which we could corrupt."""
    if is_from_newer_release():
        raise Unusable(
            f"The database {describe()} is from a newer release of Wunderland Memory, so it is not used. "
            "Install that release again, or restore a backup from before the upgrade."
        )
    return not _shipped() <= MigrationRecorder(connection).applied_migrations().keys()


@contextmanager
def _alone_on_postgresql() -> Iterator[None]:
    """Take an advisory lock, since the file lock does not keep out servers that have another data folder.

    Behind PgBouncer a lock cannot outlast a transaction, so a separate connection holds one open. Waiting
    processes poll, so that they do not use up the pool.
    """
    if connection.vendor != "postgresql":
        yield
        return
    with closing(connections.create_connection(DEFAULT_DB_ALIAS)) as holder:
        holder.set_autocommit(False)
        with holder.cursor() as cursor:
            while not cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [_MIGRATION_LOCK]).fetchone()[0]:
                holder.rollback()
                time.sleep(0.2)
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield
        holder.rollback()


def _first_line(error: object) -> str:
    return str(error).partition("\n")[0].rstrip(".")
