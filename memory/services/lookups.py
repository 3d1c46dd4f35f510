"""Turns users' input into values that are safe to query with, and reads large tables in batches."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Model

from memory.core.text import folded, printable, unaccented
from memory.models import User

MOST_WORDS = 10

_MOST_DIGITS = 18  # a key has 64 bits


def row_id(reference: str) -> int:
    """Parse a primary key. Invalid input gives 0, which matches no row."""
    return int(reference) if reference.isdecimal() and len(reference) <= _MOST_DIGITS else 0


def version_id(mark: str) -> int:
    """The version's id in a `Version.mark` that a machine sent."""
    return row_id(mark.partition("-")[0])


def search_words(search: str) -> list[str]:
    """The words of a search, normalised like the `search_text` columns."""
    return unaccented(printable(search)).split()[:MOST_WORDS]


def person_named(name: str, *, only_active: bool = False) -> User | None:
    """Find a person by name, ignoring case but preferring an exact match.

    The names are compared in Python, because SQLite ignores case only in ASCII.
    """
    people = User.objects.filter(is_active=True) if only_active else User.objects.all()
    names = people.order_by("pk").values_list("username", flat=True)
    alike = [each for each in names if folded(each) == folded(name)]
    return people.filter(username=name if name in alike else alike[0]).first() if alike else None


def in_batches(model: type[Model], *names: str, size: int = 100) -> Iterator[list[tuple[Any, ...]]]:
    """Yield batches of each row's key and these columns. It uses no cursor, which PgBouncer would lose."""
    rows = model._default_manager.order_by("pk").values_list("pk", *names)
    batch = list(rows[:size])
    while batch:
        yield batch
        batch = list(rows.filter(pk__gt=batch[-1][0])[:size])
