"""Vacuums the database, whose files otherwise keep the bytes of deleted rows."""

import time
from collections.abc import Callable
from typing import Any

from django.apps import apps
from django.db import DatabaseError, connection, transaction

WAIT_SECONDS = 30.0  # for PostgreSQL's older transactions to end

_LOCK_MILLISECONDS = 2000  # while a rewrite waits for its lock, the table's queries wait too

# Statistics quote common values. ANALYZE replaces them, except for a table that it finds empty.
_QUOTED_BY_STALE_STATISTICS = """
    SELECT attrelid::regclass::text, quote_ident(a.attname), format_type(atttypid, atttypmod)
    FROM pg_class c
    JOIN pg_attribute a ON attrelid = c.oid
    JOIN pg_type t ON t.oid = atttypid
    JOIN pg_stats s ON (tablename, s.attname) = (relname, a.attname)
        AND quote_ident(schemaname) = relnamespace::regnamespace::text
    WHERE c.oid = ANY(%s::regclass[]) AND reltuples = 0 AND typname IN ('text', 'varchar', 'jsonb')
        AND (most_common_vals IS NOT NULL OR histogram_bounds IS NOT NULL)
"""
# A rewrite keeps each deleted row that some transaction or standby may still see.
_OLDER_READERS = """
    SELECT 1 FROM (
        SELECT backend_xid FROM pg_stat_activity
        UNION ALL SELECT transaction FROM pg_prepared_xacts
        UNION ALL SELECT backend_xmin FROM pg_stat_activity
            WHERE datname = current_database() OR datname IS NULL
        UNION ALL SELECT unnest(ARRAY[xmin, catalog_xmin]) FROM pg_replication_slots
    ) AS readers (horizon) WHERE age(horizon) > age(%s::xid8::xid)
"""
_PRIMARY_KEYS = """
    SELECT indrelid::regclass::text, quote_ident(relname) FROM pg_index JOIN pg_class c ON c.oid = indexrelid
    WHERE indisprimary AND indrelid = ANY(%s::regclass[])
"""
_OWNERS = """
    SELECT bool_and(pg_has_role(owner, 'USAGE')) FROM (
        SELECT relowner FROM pg_class WHERE oid = ANY(%s::regclass[])
        UNION SELECT datdba FROM pg_database WHERE datname = current_database()
    ) AS owners (owner)
"""


def compact() -> bool:
    """Rewrite the files. Returns False if deleted data may remain, and then `obstacle` says why."""
    if connection.in_atomic_block:
        return False
    try:
        if connection.vendor == "postgresql":
            return _compact_postgresql()
        _rows("VACUUM")
        is_busy = _rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
        return not is_busy
    except DatabaseError:
        return False


def obstacle() -> str:
    if connection.vendor == "sqlite":
        return "Another program has the database open, so its files still have what was removed."
    if not _owns_all():
        account = _rows("SELECT current_user")[0][0]
        return (
            "PostgreSQL's files and statistics still have what was removed, since only the owner of the "
            f"database and of its tables can rewrite them. Make {account} that owner."
        )
    return (
        "PostgreSQL's files still have what was removed, since an older transaction, a backup or a standby "
        "needs it, or there is no room to rewrite them."
    )


def _compact_postgresql() -> bool:
    """Rewrite the tables and their statistics. It uses no session state, which PgBouncer would not keep."""
    tables = _tables()
    for table in tables:
        _without_long_wait(f"ANALYZE {table}")
    for table, column, kind in _rows(_QUOTED_BY_STALE_STATISTICS, tables):
        # Setting the same type again only drops the column's statistics.
        _without_long_wait(f"ALTER TABLE {table} ALTER {column} TYPE {kind}")
    if not _owns_all():
        return False
    now = _rows("SELECT pg_current_xact_id()::text")[0][0]
    if not _eventually(lambda: not _rows(_OLDER_READERS, now)):
        return False
    for table, key in _rows(_PRIMARY_KEYS, tables):
        _without_long_wait(f"CLUSTER {table} USING {key}")  # like VACUUM FULL, but allowed in a transaction
    return _eventually(_rewrite_statistics)


def _rewrite_statistics() -> bool:
    file = "SELECT pg_relation_filenode('pg_catalog.pg_statistic')"
    before = _rows(file)
    _rows("VACUUM (FULL, SKIP_LOCKED) pg_catalog.pg_statistic")
    return _rows(file) != before


def _owns_all() -> bool:
    return bool(_rows(_OWNERS, _tables())[0][0])


def _tables() -> list[str]:
    models = apps.get_models(include_auto_created=True)
    return [connection.ops.quote_name(model._meta.db_table) for model in models]


def _without_long_wait(statement: str) -> None:
    with transaction.atomic():
        _rows(f"SET LOCAL lock_timeout = {_LOCK_MILLISECONDS}; SET LOCAL statement_timeout = 0")
        _rows(statement)


def _eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + WAIT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _rows(statement: str, *values: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else []
