"""The write path and the watcher, with real processes."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import psycopg
import pytest

from tests.support import PROJECT, bullets, eventually, make_agent, run, run_json

pytestmark = pytest.mark.usefixtures("data")


def writer(*arguments):
    return subprocess.Popen([sys.executable, "-m", "tests.services.writer", *arguments], cwd=PROJECT)


def past():
    return [(version["author"], version["content"]) for version in run_json("history", "ada")][::-1]


def recorded(data):
    """Straight from the database, since any command would itself notice a change."""
    url = os.environ.get("DATABASE_URL")
    with closing(psycopg.connect(url) if url else sqlite3.connect(data / "memory.sqlite3")) as database:
        query = "SELECT content FROM memory_version JOIN memory_text ON version = text_id ORDER BY id"
        return [content for (content,) in database.execute(query)]


def test_eight_writers_lose_nothing_and_a_reader_never_sees_a_partial_file(root, serve):
    path = make_agent(root)
    serve()  # its watcher races them to record each change
    writers = [writer("add", f"writer-{number}", "50") for number in range(8)]
    seen = set()
    while any(process.poll() is None for process in writers):
        seen.add(path.read_text())
        time.sleep(0.002)
    assert [process.returncode for process in writers] == [0] * 8

    expected = {f"- writer-{number} adds {line}" for number in range(8) for line in range(50)}
    assert sorted(path.read_text().splitlines()) == sorted({"- base", *expected})
    versions = past()
    assert len(seen) > 1
    assert seen <= {content for _, content in versions}
    assert [author for author, _ in versions].count("unknown") == 1
    assert len(versions) == 401


@pytest.mark.parametrize(
    ("when", "step", "lands"),
    [
        ("before", "observe", False),
        ("before", "stage", False),
        ("before", "sync", False),
        ("before", "intent", False),
        ("after", "intent", False),
        ("after", "rename", True),
        ("before", "finalise", True),
        ("after", "record", True),
        ("after", "finalise", True),
    ],
)
def test_a_kill_leaves_a_whole_file_no_lock_and_the_right_author(root, when, step, lands):
    path = make_agent(root)
    assert writer("die", when, step).wait() == -signal.SIGKILL
    assert path.read_text() == ("- new\n" if lands else "- base\n")

    run("write", "ada", stdin="- next\n")
    assert past() == [("unknown", "- base\n"), *[("doomed", "- new\n")] * lands, ("owner", "- next\n")]
    assert not list(path.parent.glob(".*.tmp"))


def test_a_save_that_landed_is_recorded_even_if_the_file_was_edited_after_the_crash(root):
    path = make_agent(root)
    writer("die", "after", "rename").wait()
    path.write_text("- vim\n")
    assert past() == [("unknown", "- base\n"), ("doomed", "- new\n"), ("unknown", "- vim\n")]


def test_a_read_only_folder_is_named(root):
    path = make_agent(root)
    path.parent.chmod(0o555)
    without_privilege = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (
        os.getuid() == 0
    )
    done = run("write", "ada", stdin="- new\n", check=False, prefix=without_privilege)
    path.parent.chmod(0o755)
    assert (done.returncode, path.read_text()) == (1, "- base\n")
    assert "read-only" in done.stderr


def test_the_watcher_records_both_ways_of_saving_but_not_the_moment_between(root, serve, data, monkeypatch):
    monkeypatch.setenv("WUNDERLAND_SCAN_SECONDS", "3600")
    path = make_agent(root)
    serve()
    eventually(lambda: recorded(data) == ["- base\n"])

    path.write_text("")
    time.sleep(0.1)
    path.write_text("- in place\n")
    eventually(lambda: len(recorded(data)) > 1)
    path.rename(path.with_suffix(".md~"))
    time.sleep(0.1)
    path.write_text("- renamed\n")
    eventually(lambda: len(recorded(data)) > 2)
    path.write_text("")
    eventually(lambda: len(recorded(data)) > 3)
    (path.parent / os.fsdecode(b"caf\xe9.txt")).touch()  # an event that the watch fails on
    time.sleep(0.5)
    make_agent(root, "bob", "- a new agent\n")
    eventually(lambda: len(recorded(data)) > 4)
    assert recorded(data) == ["- base\n", "- in place\n", "- renamed\n", "", "- a new agent\n"]


def test_the_periodic_scan_finds_an_edit_that_sent_no_event(root, serve, data, tmp_path, monkeypatch):
    monkeypatch.setenv("WUNDERLAND_SCAN_SECONDS", "1")
    (tmp_path / "unwatched").hardlink_to(make_agent(root))
    serve()
    eventually(lambda: recorded(data))
    time.sleep(1.5)  # past the scan that follows the start of the watch
    (tmp_path / "unwatched").write_text("- quiet\n")
    assert eventually(lambda: recorded(data)[1:]) == ["- quiet\n"]


def test_b3_an_agent_pushed_over_its_share_while_stopped_heads_the_list_until_fixed(root, serve, data):
    paths = [make_agent(root, f"agent-{number:02}", f"- {number}\n") for number in range(50)]
    assert run_json("agents")[0]["id"] == "agent-00"
    paths[31].write_text(bullets(60))
    serve()
    eventually(lambda: bullets(60) in recorded(data))
    first = run_json("agents")[0]
    assert (first["id"], first["truncated"]) == ("agent-31", True)
    paths[31].write_text("- short\n")
    assert run_json("agents")[0]["id"] == "agent-00"
