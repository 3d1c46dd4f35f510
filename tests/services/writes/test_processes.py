"""The write path, with real processes that race and are killed."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests import doors
from tests.doors import output
from tests.support import PROJECT, make_agent, run, run_failing, run_json, select

pytestmark = pytest.mark.usefixtures("data")


def writer(*arguments):
    return subprocess.Popen([sys.executable, "-m", "tests.services.writer", *arguments], cwd=PROJECT)


def past():
    return [(version["author"], version["content"]) for version in run_json("history", "ada")][::-1]


@pytest.mark.slow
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


@pytest.mark.slow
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
        ("after", "index", True),
    ],
)
def test_a_kill_leaves_a_whole_file_no_lock_and_the_right_author(root, when, step, lands):
    path = make_agent(root)
    assert writer("die", when, step).wait() == -signal.SIGKILL
    assert path.read_text() == ("- new\n" if lands else "- base\n")

    run("write", "ada", stdin="- next\n")
    killed_save = [("doomed", "- new\n")] if lands else []
    assert past() == [("unknown", "- base\n"), *killed_save, ("owner", "- next\n")]
    assert not list(path.parent.glob(".*.tmp"))


def test_a_save_that_landed_is_recorded_even_if_the_file_was_edited_after_the_crash(root):
    path = make_agent(root)
    assert writer("die", "after", "rename").wait() == -signal.SIGKILL
    path.write_text("- vim\n")
    assert past() == [("unknown", "- base\n"), ("doomed", "- new\n"), ("unknown", "- vim\n")]


def test_a_read_only_folder_is_named(root):
    path = make_agent(root)
    path.parent.chmod(0o555)
    without_privilege = []
    if os.getuid() == 0:  # root ignores a folder's mode unless it gives up this capability
        without_privilege = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    done = run_failing("write", "ada", stdin="- new\n", prefix=without_privilege)
    path.parent.chmod(0o755)
    assert path.read_text() == "- base\n"
    assert "read-only" in done.stderr


def test_an_approval_that_is_killed_after_its_rename_keeps_its_whole_decision(root, data):
    path = make_agent(root)
    run("policy", "ada", "review")
    output(doors.command, "edit_working_memory", append="- good\n- bad")
    assert writer("die-approving", "- base\n- good\n", "Only one is true").wait() == -signal.SIGKILL
    assert path.read_text() == "- base\n- good\n"

    [news] = output(doors.command, "read_working_memory")["proposals"]
    assert news == {"id": 1, "status": "approved", "reason": "Only one is true. “- bad” was not added."}
    assert select(data, "SELECT detail FROM memory_auditentry WHERE action = 'decide'") == [
        ("Approved proposal 1",)
    ]
    assert select(data, "SELECT text FROM memory_rejection") == [("- bad",)]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is open for writing")
def test_no_line_is_lost_that_another_program_appends_without_the_lock(root):
    path = make_agent(root)
    busy = writer("add", "busy", "60")
    appended = []
    while busy.poll() is None and len(appended) < 300:  # on a slow machine, the file would outgrow the writer
        appended.append(f"- outside {len(appended)}")
        with path.open("a") as file:
            time.sleep(0.01)  # so that renames fall between the opening and the write
            print(appended[-1], file=file)
        time.sleep(0.04)
    assert busy.wait() == 0
    expected = ["- base", *appended, *(f"- busy adds {number}" for number in range(60))]
    assert sorted(path.read_text().splitlines()) == sorted(expected)
