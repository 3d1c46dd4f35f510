"""The statements that nearly every call and its indexing run, in plain SQL for both databases.

The ORM would take longer to build them than all the rest of a call takes. Everything else uses the ORM.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from functools import cache
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import DateTimeField, Field, JSONField, Model

from memory.core.store.location import Location
from memory.core.text import printable
from memory.models import (
    Activity,
    AgentRecord,
    Caller,
    EndUser,
    LiveBuffer,
    MemoryRecord,
    Text,
    Token,
    Version,
)

_MOST_VALUES = 900  # the most parameters in one statement

_M = TypeVar("_M", bound=Model)


class CallerName(NamedTuple):
    session: str
    key: str
    proposer: str = ""  # as `Caller.proposer` gives it


NO_CALLER = CallerName("", "")


@dataclass(frozen=True)
class MemoryRows:
    """The rows that a call needs. The flags say which of the usually empty tables are worth a query."""

    memory: MemoryRecord  # with its agent and its head
    caller_name: CallerName
    caller: Caller | None
    has_intent: bool
    has_proposals: bool
    has_news: bool  # one of the caller's proposals was decided, and the caller has not been told
    has_rejections: bool
    has_dismissals: bool
    has_flags: bool
    is_synced: bool
    is_linked_to: bool  # another memory is a link to this one's file
    any_purges: bool


class Writer(NamedTuple):
    version_id: int
    by_person: bool
    returned_in: int = 0


class LineRow(NamedTuple):
    key: str
    written_in: int
    by_person: bool
    returned_in: int
    removed_in: int | None
    number: int
    text: str
    section: str


def memory_rows(location: Location, caller_name: CallerName = NO_CALLER) -> MemoryRows | None:
    found = _select(
        f"""SELECT {_columns(MemoryRecord, "m")}, {_columns(AgentRecord, "a")},
                   {_columns(Version, "head")}, {_columns(Caller, "c")},
                   EXISTS (SELECT 1 FROM memory_intent WHERE memory_id = m.id),
                   EXISTS (SELECT 1 FROM memory_proposal WHERE memory_id = m.id),
                   EXISTS (SELECT 1 FROM memory_proposal
                           WHERE memory_id = m.id AND session = %s AND NOT told AND status <> 'pending'
                           AND CASE WHEN caller LIKE %s THEN %s ELSE caller END = %s),
                   EXISTS (SELECT 1 FROM memory_rejection WHERE memory_id = m.id),
                   EXISTS (SELECT 1 FROM memory_dismissal WHERE memory_id = m.id),
                   EXISTS (SELECT 1 FROM memory_flag WHERE memory_id = m.id),
                   EXISTS (SELECT 1 FROM memory_link WHERE agent_id = a.id),
                   EXISTS (SELECT 1 FROM memory_memoryrecord WHERE link_target = %s),
                   EXISTS (SELECT 1 FROM memory_purge)
            FROM memory_agentrecord a
            JOIN memory_memoryrecord m ON m.agent_id = a.id
            LEFT JOIN memory_version head ON head.id = m.head_id
            LEFT JOIN memory_caller c ON c.memory_id = m.id AND c.session = %s AND c.key = %s
            WHERE a.root = %s AND a.folder = %s AND m.name = %s""",
        caller_name.session,
        f"{Caller.STDIO}%",
        Caller.COMMAND,
        caller_name.proposer,
        printable(str(location.memory_path)),
        caller_name.session,
        caller_name.key,
        str(location.root),
        location.name,
        location.memory,
    )
    for values in map(iter, found):
        memory = _instance(MemoryRecord, values)
        memory.agent = _instance(AgentRecord, values)
        memory.head = _instance_or_none(Version, values)
        caller = _instance_or_none(Caller, values)
        return MemoryRows(memory, caller_name, caller, *map(bool, values))
    return None


def token(token_hash: str) -> Token | None:
    """The token with this hash, with its agent and its end user already loaded."""
    found = _select(
        f"""SELECT {_columns(Token, "t")}, {_columns(AgentRecord, "a")}, {_columns(EndUser, "u")}
            FROM memory_token t
            LEFT JOIN memory_agentrecord a ON a.id = t.agent_id
            LEFT JOIN memory_enduser u ON u.id = t.end_user_id
            WHERE t.token_hash = %s""",
        token_hash,
    )
    for values in map(iter, found):
        row = _instance(Token, values)
        row.agent = _instance_or_none(AgentRecord, values)
        row.end_user = _instance_or_none(EndUser, values)
        return row
    return None


def seen_by(memory: MemoryRecord, caller_name: CallerName) -> dict[str, Any]:
    """The stored `seen` of another caller, or an empty dict if there is no such caller."""
    found = _select(
        "SELECT seen FROM memory_caller WHERE memory_id = %s AND session = %s AND key = %s",
        memory.pk,
        caller_name.session,
        caller_name.key,
    )
    return json.loads(found[0][0]) if found else {}


def buffer(memory: MemoryRecord, session: str, *, for_update: bool = False) -> LiveBuffer | None:
    """The session's buffer: the user's if the memory belongs to a user, or else the agent's."""
    user = [] if memory.end_user_id is None else [memory.end_user_id]
    lock = for_update and connections[DEFAULT_DB_ALIAS].features.has_select_for_update
    found = _select(
        f"""SELECT {_columns(LiveBuffer, "b")} FROM memory_livebuffer b
            WHERE agent_id = %s AND session = %s AND end_user_id {"= %s" if user else "IS NULL"}
            {"FOR UPDATE" if lock else ""}""",
        memory.agent_id,
        session,
        *user,
    )
    return _instance(LiveBuffer, iter(found[0])) if found else None


def writers(memory: MemoryRecord, keys: Sequence[str]) -> tuple[dict[str, Writer], Version | None]:
    """The writer of each of these lines that has a row, and the memory's first version."""
    known = {}
    first = None
    for start in range(0, len(keys), _MOST_VALUES):
        batch = keys[start : start + _MOST_VALUES]
        found = _select(
            f"""SELECT key, written_in_id, by_person, returned_in, '' FROM memory_line
                WHERE memory_id = %s AND key IN ({_placeholders(len(batch))})
                UNION ALL
                SELECT '', id, FALSE, 0, source FROM memory_version WHERE memory_id = %s AND number = 1""",
            memory.pk,
            *batch,
            memory.pk,
        )
        for key, version_id, by_person, returned_in, source in found:
            if key:
                known[key] = Writer(version_id, bool(by_person), returned_in)
            else:
                first = Version(pk=version_id, number=1, source=source)
    return known, first


def save_lines(memory_pk: int, rows: Sequence[LineRow]) -> None:
    """Insert the lines' rows, or replace those that exist."""
    size = _MOST_VALUES // (1 + len(LineRow._fields))
    for start in range(0, len(rows), size):
        batch = rows[start : start + size]
        _execute(
            f"""INSERT INTO memory_line
                    (memory_id, key, written_in_id, by_person, returned_in, removed_in_id,
                     number, text, section, excerpt)
                VALUES {", ".join(["(%s, %s, %s, %s, %s, %s, %s, %s, %s, '')"] * len(batch))}
                ON CONFLICT (memory_id, key) DO UPDATE SET
                    written_in_id = excluded.written_in_id, by_person = excluded.by_person,
                    returned_in = excluded.returned_in, removed_in_id = excluded.removed_in_id,
                    number = excluded.number, text = excluded.text, section = excluded.section,
                    excerpt = ''""",
            *(value for row in batch for value in (memory_pk, *row)),
        )


def move_head(before: MemoryRecord, after: MemoryRecord, *, same_revision: bool) -> bool:
    """Set a memory's new head, and mark its index stale. Returns False if its row changed meanwhile."""
    return _execute(
        f"""UPDATE memory_memoryrecord
            SET head_id = %s, blame_pending = %s, last_stamp = %s, bom = %s, line_ends = %s,
                files_digest = '', unindexed_from = COALESCE(unindexed_from, %s)
            WHERE id = %s AND COALESCE(head_id, 0) = %s AND purges = %s
            {"AND revision = %s" if same_revision else ""}""",
        after.head_id,
        after.blame_pending,
        after.last_stamp,
        after.bom,
        json.dumps(after.line_ends),
        after.head and after.head.number,
        before.pk,
        before.head_id or 0,
        before.purges,
        *([before.revision] if same_revision else []),
    )


def settle(memory: MemoryRecord) -> None:
    """Record that the memory's file stamps can be trusted, unless it has been indexed again meanwhile."""
    _execute(
        "UPDATE memory_memoryrecord SET settled = TRUE WHERE id = %s AND files_digest = %s",
        memory.pk,
        memory.files_digest,
    )


def versions(memory: MemoryRecord, first: int, last: int) -> list[Version]:
    """The versions numbered `first` to `last`, in order, with their texts already loaded."""
    rows = _select(
        f"""SELECT {_columns(Version, "v")}, {_columns(Text, "t")}
            FROM memory_version v JOIN memory_text t ON t.id = v.stored_text_id
            WHERE v.memory_id = %s AND v.number BETWEEN %s AND %s ORDER BY v.number""",
        memory.pk,
        first,
        last,
    )
    found = []
    for values in map(iter, rows):
        version = _instance(Version, values)
        version.stored_text = _instance(Text, values)
        version.memory = memory
        found.append(version)
    return found


def lock(model: type[_M], pk: int) -> _M | None:
    """Fetch a row, and lock it until the current transaction ends."""
    can_lock = connections[DEFAULT_DB_ALIAS].features.has_select_for_update  # SQLite locks the whole database
    found = _select(
        f"""SELECT {_columns(model, "r")} FROM {model._meta.db_table} r WHERE id = %s
            {"FOR NO KEY UPDATE" if can_lock else ""}""",
        pk,
    )
    return _instance(model, iter(found[0])) if found else None


def log_unless_purged(entry: Activity, memory: MemoryRecord) -> bool:
    """Insert a log entry, and return True, unless the memory was deleted or purged since it was read."""
    fields = _fields(Activity)[1:]
    return _execute(
        f"""INSERT INTO memory_activity ({_names(fields)}) SELECT {_placeholders(len(fields))}
            FROM memory_memoryrecord WHERE id = %s AND purges = %s""",
        *_values(entry, fields),
        memory.pk,
        memory.purges,
    )


def insert(row: Model) -> None:
    """Like `save` for a new row."""
    fields = _fields(type(row))[1:]
    [(row.pk,)] = _select(
        f"""INSERT INTO {row._meta.db_table} ({_names(fields)})
            VALUES ({_placeholders(len(fields))}) RETURNING id""",
        *_values(row, fields),
    )


def update(row: Model, names: Iterable[str]) -> bool:
    """Like `save(update_fields=names)`. Returns False if the row is gone."""
    wanted = set(names)
    fields = [field for field in _fields(type(row)) if field.name in wanted]
    assignments = ", ".join(f'"{field.column}" = %s' for field in fields)
    return _execute(
        f"UPDATE {row._meta.db_table} SET {assignments} WHERE id = %s", *_values(row, fields), row.pk
    )


def delete(row: Model) -> bool:
    """Delete a row that nothing refers to. Returns False if it was already gone."""
    return _execute(f"DELETE FROM {row._meta.db_table} WHERE id = %s", row.pk)


def _select(sql: str, *values: object) -> list[tuple[Any, ...]]:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(sql, values)  # type: ignore[arg-type]
        return list(cursor.fetchall())


def _execute(sql: str, *values: object) -> bool:
    """Run a statement, and return whether it changed any row."""
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(sql, values)  # type: ignore[arg-type]
        return bool(cursor.rowcount)


@cache
def _fields(model: type[Model]) -> "list[Field[Any, Any]]":
    """The primary key comes first."""
    return list(model._meta.fields)


@cache
def _attributes(model: type[Model]) -> list[str]:
    return [field.attname for field in _fields(model)]


@cache
def _columns(model: type[Model], alias: str) -> str:
    return ",".join(f"{alias}.{field.column}" for field in _fields(model))


def _names(fields: "list[Field[Any, Any]]") -> str:
    return ", ".join(f'"{field.column}"' for field in fields)


def _placeholders(count: int) -> str:
    return ", ".join(["%s"] * count)


def _values(row: Model, fields: "list[Field[Any, Any]]") -> list[object]:
    connection = connections[DEFAULT_DB_ALIAS]
    return [field.get_db_prep_save(getattr(row, field.attname), connection) for field in fields]


@cache
def _converters(model: type[Model]) -> list[tuple[int, Callable[[Any], object]]]:
    """A converter for each column that needs one: JSON arrives as text, and SQLite's times are naive."""
    by_type: dict[type, Callable[[Any], object]] = {
        JSONField: json.loads,
        DateTimeField: lambda moment: moment.replace(tzinfo=UTC),
    }
    return [(at, by_type[type(field)]) for at, field in enumerate(_fields(model)) if type(field) in by_type]


def _instance(model: type[_M], values: Iterator[Any]) -> _M:
    """Build a model instance, consuming one of `values` for each of its columns."""
    own = list(islice(values, len(_fields(model))))
    for at, convert in _converters(model):
        own[at] = own[at] and convert(own[at])
    return model.from_db(DEFAULT_DB_ALIAS, _attributes(model), own)


def _instance_or_none(model: type[_M], values: Iterator[Any]) -> _M | None:
    """Like `_instance`, for the side of a left join that may be null."""
    own = list(islice(values, len(_fields(model))))
    return None if own[0] is None else _instance(model, iter(own))
