"""The copies of the database that are kept before an upgrade or a restore. A purge does not edit them."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from django.db import connection
from django.utils import timezone

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import Unavailable

_UPGRADE = ".before-upgrade-"
_RESTORE = ".before-restore-"
_RESTORE_SCHEMA = "memory_before_restore_"
_DELETE_IT = ", which a restore kept. Delete that."


def before_upgrade(last: int, target: int) -> None:
    """Copy the SQLite database before it is migrated from number `last` to number `target`.

    An interrupted upgrade already has its copy, and gets no second one. The target is stored in the
    database's `user_version`, so going back to the copy resets it too.
    """
    with connection.cursor() as cursor:
        if cursor.execute("PRAGMA user_version").fetchone() == (target,):
            return
        if last:
            copy = environment().data_dir / f"memory.sqlite3{_UPGRADE}{last:04}"
            for scratch in filter(Path.is_dir, copy.parent.glob(f"{copy.name}.*")):
                shutil.rmtree(scratch)
            copy_sqlite(copy)
        cursor.execute(f"PRAGMA user_version = {target}")


def restore_suffix() -> str:
    return f"{_RESTORE}{timezone.now():%Y%m%d-%H%M%S-%f}"


def restore_schema() -> str:
    return f"{_RESTORE_SCHEMA}{timezone.now():%Y%m%d_%H%M%S_%f}"


def copy_sqlite(path: Path) -> None:
    """Copy the database atomically. A crash leaves only a scratch folder, named after the copy."""
    connection.ensure_connection()
    with (
        files.writing_to(path),
        tempfile.TemporaryDirectory(prefix=f"{path.name}.", dir=path.parent) as scratch,
    ):
        partial = Path(scratch, "partial")
        try:
            with closing(sqlite3.connect(partial)) as copy:
                connection.connection.backup(copy)
                copy.execute("PRAGMA journal_mode=DELETE")  # so that it is one file, without a WAL
        except sqlite3.Error as error:
            raise Unavailable(
                f"The database could not be copied to {path}, so it is left as it is: {error}. "
                "Run `wunderland-memory doctor`, and see that the disk has room for a copy."
            ) from error
        files.move_into_place(partial, path)


def of_upgrades() -> list[Path]:
    return sorted(environment().data_dir.glob(f"*{_UPGRADE}*"))


def of_restores() -> list[str]:
    kept = [str(path) for path in sorted(environment().data_dir.glob(f"*{_RESTORE}*"))]
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT nspname FROM pg_namespace WHERE starts_with(nspname, %s)", [_RESTORE_SCHEMA]
            )
            kept += [f"the schema {name}" for (name,) in cursor.fetchall()]
    return kept


def forget() -> list[str]:
    """Delete the upgrades' copies, after a purge or an erasure. Returns a message for each copy left.

    A copy from a restore is left for a person to delete, since it has changes that exist nowhere else.
    """
    problems = []
    for path in of_upgrades():
        try:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        except OSError as error:
            problems.append(
                f"The text may still be in {path}, which could not be deleted: {error.strerror}. Delete it "
                "yourself."
            )
    return problems + [f"The text may still be in {kept}{_DELETE_IT}" for kept in of_restores()]


def is_outdated(problem: str) -> bool:
    """Whether a problem that `forget` returned is about a copy that has since been deleted."""
    return problem.endswith(_DELETE_IT) and not any(kept in problem for kept in of_restores())
