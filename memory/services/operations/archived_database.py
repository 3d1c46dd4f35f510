"""The database in a backup archive.

It is always SQLite, so a backup of either kind of database restores into either. Rows are copied by the
models' own fields, so nothing here knows a table's shape.
"""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from django.apps import apps
from django.contrib.contenttypes.models import ContentType
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connection, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.utils import ConnectionHandler

from memory.core import files
from memory.core.environment import environment
from memory.services import database, database_copies, lookups
from memory.services.progress import Track

_BATCH_ROWS = 200


@contextmanager
def in_place_of_ours(path: Path) -> Iterator[BaseDatabaseWrapper]:
    """Point this thread's models and migrations at an SQLite file. Yields the usual connection."""
    ours = connections[DEFAULT_DB_ALIAS]
    with closing(_connection_to(path)) as archived:
        connections[DEFAULT_DB_ALIAS] = archived
        ContentType.objects.clear_cache()
        try:
            yield ours
        finally:
            connections[DEFAULT_DB_ALIAS] = ours
            ContentType.objects.clear_cache()


def save_to(path: Path, track: Track) -> None:
    """Copy a consistent snapshot of the database to `path`, while others may be writing to it."""
    if connection.vendor == "sqlite":
        database_copies.copy_sqlite(path)
        return
    create_tables(path)
    with closing(_connection_to(path)) as target, transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        target.set_autocommit(False)
        _copy_rows(target, track)
        target.commit()


def create_tables(path: Path) -> None:
    """Create the same tables as the migrations do, but much faster."""
    with in_place_of_ours(path):
        with connection.schema_editor() as editor:
            for model in apps.get_models():
                editor.create_model(model)
        recorder = MigrationRecorder(connection)
        for app, name in MigrationLoader(None).disk_migrations:
            recorder.record_applied(app, name)


def load_from(path: Path, track: Track, *, keep: bool, usable: bool) -> list[str]:
    """Atomically replace the database with a migrated copy. Returns where the old one is kept.

    If the old database is not `usable`, it is moved aside without being read.
    """
    if connection.vendor == "postgresql":
        return _load_into_postgresql(path, track, keep=keep)
    kept = environment().data_dir / f"memory.sqlite3{database_copies.restore_suffix()}"
    if usable:  # copy under SQLite's locks, so that a program with the file open cannot corrupt it
        if keep:
            database_copies.copy_sqlite(kept)
        connection.ensure_connection()
        with closing(sqlite3.connect(path)) as archived, connection.wrap_database_errors:
            archived.backup(connection.connection)
        connection.close()
    else:
        connection.close()
        ours = Path(connection.settings_dict["NAME"]).resolve()
        with files.writing_to(ours):
            shutil.copyfile(path, files.staging_path(ours))
            # The old write-ahead log must move too, or SQLite would replay it into the new file.
            for ending in ("-wal", "-shm", "-journal", ""):
                with suppress(FileNotFoundError):
                    shutil.move(f"{ours}{ending}", f"{kept}{ending}")
            files.move_into_place(files.staging_path(ours), ours)
    return [str(kept)] if kept.exists() else []


def is_open_elsewhere() -> bool:
    """Whether another program has our SQLite file open, and would go on using it if it were moved aside.

    In WAL mode each connection holds a shared lock for its whole life, even on a damaged file.
    """
    connection.close()
    try:
        with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=1)) as probe:
            probe.execute("PRAGMA locking_mode=EXCLUSIVE")
            probe.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
    return False


def _connection_to(path: Path) -> BaseDatabaseWrapper:
    # The file is fsynced once, at the end. With secure_delete, deleted logins leave no bytes in it.
    scratch = {"init_command": "PRAGMA synchronous=OFF; PRAGMA secure_delete=ON"}
    settings = {"ENGINE": "django.db.backends.sqlite3", "NAME": path, "OPTIONS": scratch}
    return ConnectionHandler({DEFAULT_DB_ALIAS: settings}).create_connection(DEFAULT_DB_ALIAS)


def _load_into_postgresql(path: Path, track: Track, *, keep: bool) -> list[str]:
    """Move the old tables to a schema of their own, and load the backup's rows into new ones.

    Moving a table reads no row, so it works even if the table is damaged or from a newer release.
    """
    schema = database_copies.restore_schema()
    with transaction.atomic(), connection.cursor() as cursor:
        if keep:
            known = {*connection.introspection.django_table_names(), "django_migrations"}
            cursor.execute(f"CREATE SCHEMA {schema}")
            for table in connection.introspection.table_names(cursor):
                if table in known or table.startswith("memory_"):
                    cursor.execute(f"ALTER TABLE {connection.ops.quote_name(table)} SET SCHEMA {schema}")
        database.migrate()
        with in_place_of_ours(path) as ours:
            _copy_rows(ours, track)
    return [f"the old tables in the schema {schema}"] if keep else []


def _copy_rows(target: BaseDatabaseWrapper, track: Track) -> None:
    """Replace the target's rows with those of the default connection.

    The target must be in a transaction. Foreign keys are checked at its end, so the order does not matter.
    """
    models = apps.get_models(include_auto_created=True)
    quoted = target.ops.quote_name
    with target.cursor() as cursor:
        if target.vendor == "postgresql":  # PostgreSQL refuses to truncate a table with deferred checks
            target.check_constraints()
        for statement in target.ops.sql_flush(no_style(), [model._meta.db_table for model in models]):
            cursor.execute(statement)
        for model in track(models, "Copying tables"):
            fields = [field for field in model._meta.concrete_fields if not field.generated]
            columns = ", ".join(quoted(str(field.column)) for field in fields)
            places = ", ".join(["%s"] * len(fields))
            insert = f"INSERT INTO {quoted(model._meta.db_table)} ({columns}) VALUES ({places})"
            for rows in lookups.in_batches(model, *(field.attname for field in fields), size=_BATCH_ROWS):
                pairs = (zip(fields, values, strict=True) for _, *values in rows)
                prepared = [[field.get_db_prep_save(value, target) for field, value in row] for row in pairs]
                cursor.executemany(insert, prepared)
        for statement in target.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
