"""Stops a command that lacks its installation's database variable, so it cannot start on an empty database.

A file in the data folder records which database belongs to it. Release 0.1.0 wrote no such file, and read
DATABASE_URL. That variable usually belongs to another application, so its database is never written to, and
is read only until the choice is recorded.
"""

import os
import sqlite3
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import environ

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import InvalidInput, WunderlandError
from wunderland_site import data_folder, variables

_NAMED = b"WUNDERLAND_DATABASE_URL\n"
_DEFAULT = b"memory.sqlite3\n"
_OUR_TABLE = "memory_agentrecord"
_UPGRADED_AT = "SELECT applied FROM django_migrations WHERE app = 'memory' AND name = '0020_vouched_until'"
_SIGNED_IN_SINCE = f"SELECT 1 FROM memory_user WHERE last_login >= ({_UPGRADED_AT})"


def check() -> None:
    """Run this before `data_folder.prepare`, since a secret key shows that the folder is not new."""
    folder = environment().data_dir
    contents = files.read(folder / "database-in-use")
    recorded = contents.data if contents else None
    if (url := os.environ.get("WUNDERLAND_DATABASE_URL")) is not None:
        choice: bytes | None = _NAMED if url.strip() else _DEFAULT
    elif recorded == _NAMED:
        raise InvalidInput(
            f"The data folder {folder} is used with WUNDERLAND_DATABASE_URL, which is not set here. Set it "
            "as for the server. To use SQLite in that folder instead, set it to an empty value."
        )
    else:
        choice = recorded or _first_choice(folder / "memory.sqlite3")
    if choice and choice != recorded:
        with suppress(OSError, WunderlandError):  # prompts must work even if the disk is full
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with files.locked(folder / "database-in-use"):
                files.replace(folder / "database-in-use", choice)


def _first_choice(ours: Path) -> bytes | None:
    """Work out which database a data folder uses, if none is recorded.

    Returns None if that is still unknown, since the server may have a DATABASE_URL that this command lacks.
    """
    is_new = not (os.environ.get("WUNDERLAND_SECRET_KEY") or data_folder.secret_key())
    if _has_row(ours, _SIGNED_IN_SINCE):
        return _DEFAULT
    url = os.environ.get("DATABASE_URL", "").strip()
    engine = variables.engine_of(url)
    try:
        theirs = environ.Env.db_url_config(url) if engine else {}
    except ValueError:
        engine = None
    if engine == variables.SQLITE:
        file = Path(theirs["NAME"]).resolve()
        query = f"SELECT 1 FROM sqlite_master WHERE name = '{_OUR_TABLE}'"
        is_ours = file != ours and _has_row(file, query, theirs=True)
    elif engine == variables.POSTGRESQL and not is_new and find_spec("psycopg"):
        is_ours = _has_our_table(theirs, if_unreachable=not _has_row(ours, _UPGRADED_AT))
    else:
        return _DEFAULT if is_new else None
    if is_ours:
        raise InvalidInput(
            "This installation seems to keep its data in the database at DATABASE_URL, which is no longer "
            "read. Nothing was changed. Rename that variable to WUNDERLAND_DATABASE_URL. If that database "
            "is another application's, set WUNDERLAND_DATABASE_URL to an empty value."
        )
    return _DEFAULT


def _has_row(file: Path, query: str, *, theirs: bool = False) -> bool:
    # Even a read-only connection creates files beside a database, unless it is opened as immutable.
    options = "immutable=1&mode=ro" if theirs and not Path(f"{file}-wal").exists() else "mode=ro"
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?{options}", uri=True)) as database:
            return database.execute(query).fetchone() is not None
    except sqlite3.Error:
        return False


def _has_our_table(database: dict[str, Any], *, if_unreachable: bool) -> bool:
    import psycopg

    names = {"NAME": "dbname", "USER": "user", "PASSWORD": "password", "HOST": "host", "PORT": "port"}
    parameters = {name: database[key] for key, name in names.items() if database.get(key)}
    try:
        with psycopg.connect(**parameters | database.get("OPTIONS", {}) | {"connect_timeout": 2}) as server:
            server.read_only = True
            return server.execute("SELECT to_regclass(%s)", [_OUR_TABLE]).fetchone() != (None,)
    except psycopg.OperationalError:
        return if_unreachable
    except psycopg.Error:  # such as Prisma's `?schema=`, with which no release could connect
        return False
