"""Reads the variables that `settings` needs. A bad value gets an error with its fix, not a traceback."""

import math
import os
import sqlite3
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import environ

from memory.core.errors import InvalidInput
from memory.core.messages import quoted

SQLITE = "django.db.backends.sqlite3"
POSTGRESQL = "django.db.backends.postgresql"
_Default = TypeVar("_Default", float, None)


def number(name: str, default: _Default) -> float | _Default:
    """Read a number of 0 or more. django-environ would ignore a unit, and read “5m” as 5."""
    given = os.environ.get(name, "").strip()
    if not given:
        return default
    try:
        value = float(given)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise InvalidInput(f"{name} is {quoted(given)}. Set it to a number of 0 or more, with no unit.")
    return value


def whole_number(name: str, default: int) -> int:
    value = number(name, None)
    if value is None:
        return default
    if not value.is_integer():
        raise InvalidInput(f"{name} is {value}. Set it to a whole number.")
    return int(value)


def comma_separated(name: str) -> list[str]:
    return [each.strip() for each in os.environ.get(name, "").split(",") if each.strip()]


def address(name: str) -> str:
    given = os.environ.get(name, "").strip().rstrip("/")
    try:
        urlsplit(given)
    except ValueError:
        raise InvalidInput(
            f"{name} is {quoted(given)}. Set it to an address like https://memory.example.org."
        ) from None
    return given


def engine_of(url: str) -> str | None:
    """Django's backend for a PostgreSQL or SQLite address, and None for any other."""
    engine = environ.Env.DB_SCHEMES.get(url.partition("://")[0].lower())
    return engine if engine in (SQLITE, POSTGRESQL) else None


def database(default_file: Path) -> dict[str, Any]:
    """Django's database settings. No error quotes WUNDERLAND_DATABASE_URL, since it has a password."""
    url = os.environ.get("WUNDERLAND_DATABASE_URL", "").strip()
    engine = engine_of(url) if url else SQLITE
    if engine == SQLITE and sqlite3.sqlite_version_info < (3, 35):
        raise InvalidInput(
            f"This Python has SQLite {sqlite3.sqlite_version}, and 3.35 or newer is needed. Use a Python "
            "with a newer SQLite, or name a PostgreSQL database in WUNDERLAND_DATABASE_URL."
        )
    if not url:
        return {"ENGINE": SQLITE, "NAME": default_file}
    unusable = InvalidInput(
        "WUNDERLAND_DATABASE_URL is not the address of a PostgreSQL or SQLite database. "
        "Set it to one like postgres://user:password@host:5432/name, or unset it."
    )
    if engine is None:
        raise unusable
    if engine == POSTGRESQL and find_spec("psycopg") is None:
        raise InvalidInput(
            "WUNDERLAND_DATABASE_URL names PostgreSQL, but the postgres extra is not installed. "
            'Install Wunderland Memory again with it, as in `pip install ".[postgres]"`.'
        )
    try:
        # Behind PgBouncer each transaction may get a different connection, which lacks earlier cursors.
        return {**environ.Env.db_url_config(url), "DISABLE_SERVER_SIDE_CURSORS": True}
    except ValueError:
        raise unusable from None
