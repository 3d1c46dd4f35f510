"""The statements of every tool call, save and keystroke, without the ORM's cost of building them.

For a row by its key, building the SQL takes several times as long as running it. Nothing here sends
signals or calls `save`. Everything that is not on those paths uses the ORM as it is.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Expression, Field, Model, QuerySet

_Arguments = ParamSpec("_Arguments")
_Row = TypeVar("_Row")


def prepared(build: Callable[_Arguments, QuerySet[Any, _Row]]) -> Callable[_Arguments, list[_Row]]:
    """Decorate a function that returns a queryset, so that it returns the rows.

    The function runs once, with placeholders for its positional arguments, so it may use them only as
    values in lookups. It selects one whole model, or a `values_list` that is not flat.
    """

    @cache
    def statement(count: int) -> _Statement:
        return _Statement(build(*map(_Placeholder, range(count))))  # type: ignore[call-arg, arg-type]

    @wraps(build)
    def run(*values: _Arguments.args, **_: _Arguments.kwargs) -> list[_Row]:
        return statement(len(values)).rows(values)

    return run


def insert(rows: Sequence[Model], on_conflict: str = "") -> None:
    """Like `bulk_create`, for rows of one model. `on_conflict` is SQL, and with it no row gets its key."""
    if not rows:
        return
    database = connections[DEFAULT_DB_ALIAS]  # once, since each use of `connection` looks it up
    sql, fields = _insertion(type(rows[0]))
    values = [_values(row, fields, database) for row in rows]
    with database.cursor() as cursor:
        if on_conflict:
            cursor.executemany(f"{sql} ON CONFLICT {on_conflict}", values)
            return
        for row, own in zip(rows, values, strict=True):
            if database.vendor == "sqlite":
                cursor.execute(sql, own)
                row.pk = cursor.lastrowid
            else:
                cursor.execute(f"{sql} RETURNING id", own)
                [row.pk] = cursor.fetchone()
            row._state.adding, row._state.db = False, database.alias


def update(row: Model, names: Collection[str]) -> None:
    """Like `row.save(update_fields=names)`."""
    database = connections[DEFAULT_DB_ALIAS]
    if fields := [field for field in row._meta.concrete_fields if field.attname in names]:
        assignments = ", ".join(f'"{field.column}" = %s' for field in fields)
        sql = f'UPDATE "{row._meta.db_table}" SET {assignments} WHERE id = %s'
        with database.cursor() as cursor:
            cursor.execute(sql, [*_values(row, fields, database), row.pk])


@contextmanager
def saving_changes(row: Model) -> Iterator[None]:
    """Save the fields that the block gives other values. A value must be assigned, not changed in place."""
    before = {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}
    yield
    update(row, {name for name, value in before.items() if getattr(row, name) != value})


def delete(row: Model) -> None:
    """Like `row.delete()`, for a row that no other refers to."""
    with connection.cursor() as cursor:
        cursor.execute(f'DELETE FROM "{row._meta.db_table}" WHERE id = %s', [row.pk])


def _values(row: Model, fields: list["Field[Any, Any]"], database: BaseDatabaseWrapper) -> list[Any]:
    return [field.get_db_prep_save(getattr(row, field.attname), database) for field in fields]


@cache
def _insertion(model: type[Model]) -> tuple[str, list["Field[Any, Any]"]]:
    fields = [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]
    columns, marks = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    return f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES ({marks})', fields


class _Placeholder(Expression):
    def __init__(self, position: int) -> None:
        super().__init__(output_field=Field())
        self.position = position

    def as_sql(self, *_: Any, **__: Any) -> tuple[str, Any]:
        return "%s", [self]

    def value_in(self, values: tuple[object, ...]) -> Any:
        value = values[self.position]
        return connection.ops.adapt_datetimefield_value(value) if isinstance(value, datetime) else value


class _Statement:
    def __init__(self, queryset: QuerySet[Any, Any]) -> None:
        self.compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self.sql, self.parameters = self.compiler.as_sql()
        self.converters = self.compiler.get_converters([column for column, _, _ in self.compiler.select])
        self.model = queryset.model if queryset.query.default_cols else None
        self.names = [field.attname for field in queryset.model._meta.concrete_fields]

    def rows(self, values: tuple[object, ...]) -> list[Any]:
        given = [
            each.value_in(values) if isinstance(each, _Placeholder) else each for each in self.parameters
        ]
        with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
            cursor.execute(self.sql, given)
            rows = self.compiler.apply_converters(cursor.fetchall(), self.converters)
        if self.model is None:
            return list(map(tuple, rows))
        return [self.model.from_db(DEFAULT_DB_ALIAS, self.names, row) for row in rows]
