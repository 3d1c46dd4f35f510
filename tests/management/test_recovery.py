"""A database that is damaged, or from a newer release, with real processes."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import psycopg
import pytest

from tests.support import (
    POSTGRES,
    eventually,
    make_agent,
    new_database,
    run,
    run_failing,
    run_json,
    select,
)


@pytest.fixture
def archive(root, data, tmp_path):
    make_agent(root)
    run("backup", tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def spoil_a_page(data, table):
    with closing(sqlite3.connect(data / "memory.sqlite3")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (size,) = database.execute("PRAGMA page_size").fetchone()
        (page,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
    with (data / "memory.sqlite3").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


@pytest.mark.sqlite
def test_one_bad_page_is_reported_and_a_restore_mends_it(data, archive, serve, tmp_path):
    server = serve()
    spoil_a_page(data, "memory_comment")  # which no request reads by chance
    eventually(lambda: httpx2.get(f"{server.url}/healthz").status_code == 503)
    assert httpx2.get(f"{server.url}/healthz").json()["database"] == "damaged"
    assert "has the database open" in run_failing("restore-backup", archive, "--force").stderr
    assert not list(data.glob("*.before-restore-*"))
    server.stop()
    assert "is damaged" in run_failing("doctor").stdout
    assert "is damaged" in run_failing("backup", tmp_path / "bad.zip").stderr

    assert "which is damaged" in run_failing("restore-backup", archive).stderr
    run("restore-backup", archive, "--force")
    assert select(data, "PRAGMA integrity_check") == [("ok",)]
    assert [version["content"] for version in run_json("history", "ada")] == ["- base\n"]


@pytest.mark.sqlite
def test_a_file_that_is_no_database_is_kept_and_replaced(data, archive):
    (data / "memory.sqlite3").write_bytes(b"garbage" * 1000)
    assert "restore-backup" in run_failing("history", "ada").stderr
    assert "has no record of what happened" in run("restore-backup", archive, "--force").stderr
    assert select(data, "SELECT folder FROM memory_agentrecord") == [("ada",)]
    assert b"garbage" * 1000 in [path.read_bytes() for path in data.glob("*.before-restore-*")]


def test_a_newer_database_is_refused_and_a_restore_goes_back(data, archive):
    url = os.environ.get("WUNDERLAND_DATABASE_URL")
    with closing(psycopg.connect(url) if url else sqlite3.connect(data / "memory.sqlite3")) as database:
        database.execute("ALTER TABLE memory_token RENAME TO memory_credential")
        database.execute(
            "INSERT INTO django_migrations (app, name, applied) VALUES ('memory', '9999_later', '2030-01-01')"
        )
        database.commit()
    assert "from a newer release" in run_failing("write", "ada", stdin="- new\n").stderr
    run("restore-backup", archive, "--force")
    assert [version["content"] for version in run_json("history", "ada")] == ["- base\n"]


@pytest.mark.postgres
def test_commands_that_start_at_once_migrate_one_after_the_other(root, data, monkeypatch):
    """Through PgBouncer too, where a lock that belongs to a session is never released, or at once."""
    monkeypatch.setenv("WUNDERLAND_DATABASE_URL", f"{POSTGRES}/{new_database()}")

    def start(number):  # as on machines of their own, so that the file lock keeps none out
        return run("agents", env=os.environ | {"WUNDERLAND_DATA_DIR": str(data / str(number))})

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(start, range(3)))
    applied = select(data, "SELECT app, name FROM django_migrations")
    assert len(applied) == len(set(applied))
    ours = "SELECT oid FROM pg_database WHERE datname = current_database()"
    assert select(data, f"SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND database = ({ours})") == []
