"""The frozen data itself, and the copies that are made of it."""

import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.releases import frozen
from tests.releases.installation import rows_in_sqlite
from tests.support import PROJECT

pytestmark = pytest.mark.sqlite


def lay_out_by_command(folder):
    command = [sys.executable, "-m", "tests.releases.frozen", folder]
    return subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, timeout=60)


def test_the_frozen_database_uses_every_table(tmp_path):
    frozen.lay_out_folders(tmp_path)
    rows = rows_in_sqlite(tmp_path / "data/memory.sqlite3")
    # That one comes with Django's user model, and nothing writes to it.
    assert [table for table, count in rows.items() if not count] == ["memory_user_user_permissions"]


def test_times_in_a_copy_move_on_by_the_age_of_the_data(tmp_path, monkeypatch):
    a_year_earlier = datetime.fromisoformat(frozen.ABOUT["made_at"]) - timedelta(days=365)
    monkeypatch.setitem(frozen.ABOUT, "made_at", a_year_earlier.isoformat())
    frozen.lay_out_folders(tmp_path)
    with closing(sqlite3.connect(tmp_path / "data/memory.sqlite3")) as database:
        [(used_at,)] = database.execute("SELECT used_at FROM memory_livebuffer")
    ahead = datetime.fromisoformat(used_at).replace(tzinfo=UTC) - datetime.now(UTC)
    assert abs(ahead - timedelta(days=365)) < timedelta(minutes=5)


def test_a_developer_gets_a_copy_and_the_variables_that_serve_it(tmp_path):
    folder = tmp_path / "old data"
    printed = shlex.split(lay_out_by_command(folder).stdout)
    assert f"WUNDERLAND_DATA_DIR={folder / 'data'}" in printed
    assert f"WUNDERLAND_AGENTS_DIR={folder / 'agents'}" in printed
    assert (folder / "data/memory.sqlite3").exists()


def test_a_folder_that_is_in_use_is_refused(tmp_path):
    done = lay_out_by_command(tmp_path)
    assert done.returncode != 0
    assert "Name a new or empty folder" in done.stderr
