"""Conflicts and copies between the files of one agent."""

import pytest

from memory.core.findings import other_files, standalone_files
from memory.core.store.catalog import Catalog
from memory.models import MemoryRecord
from memory.services import call_sql
from memory.services.agents import open_agents
from memory.services.index import catch_up, scan
from memory.services.review import open_findings
from tests.reviewing import sign_off
from tests.runtimes import add, claude_code, hermes, write
from tests.support import open_agent, run_failing

pytestmark = pytest.mark.django_db

OLD = "Keeps bees\n§\nLives in Berlin"


def indexed():
    scan.scan()
    assert not scan.stale().exists()
    return [
        (each.kind, memory.name, each.line, each.other_memory, each.other_line)
        for memory in MemoryRecord.objects.order_by("name")
        for each in memory.findings
        if each.other_memory
    ]


def opened(name):
    return open_agents.at_memory(open_agent(MemoryRecord.objects.first().agent.agent_id), name)


def test_a_fact_in_both_of_hermess_files_is_found_by_the_index_and_by_lint(home):
    folder = hermes(home, {"MEMORY.md": OLD, "USER.md": "Lives in Berlin"})
    add(folder)
    assert indexed() == [("duplicate", "USER.md", 1, "MEMORY.md", 3)]
    assert "This repeats line 3 of MEMORY.md." in str(run_failing("lint"))
    (finding,), _ = standalone_files.in_file(folder / "USER.md")
    assert finding.other_memory == "MEMORY.md"


def test_a_change_to_one_file_brings_and_ends_the_finding_in_the_other(home):
    folder = hermes(home, {"MEMORY.md": "Keeps bees", "USER.md": "Lives in Lisbon"})
    add(folder)
    assert indexed() == []

    write(folder, {"MEMORY.md": OLD})
    assert indexed() == [("conflict", "USER.md", 1, "MEMORY.md", 3)]
    (shown,) = open_findings.in_text(opened("USER.md"))
    assert shown.message.startswith("Possible conflict: line 3 of MEMORY.md says")

    write(folder, {"MEMORY.md": "Keeps bees"})
    assert indexed() == []


def test_a_deleted_topic_ends_its_conflict(home):
    topics = {"auth.md": "- The suite has 412 tests\n", "billing.md": "- The suite has 430 tests\n"}
    folder = claude_code(home, {"MEMORY.md": "- [a](auth.md)\n- [b](billing.md)\n", **topics})
    add(folder)
    assert indexed() == [("conflict", "billing.md", 1, "auth.md", 1)]
    (folder / "auth.md").unlink()
    assert indexed() == []


def test_a_dismissal_outlasts_lines_that_move(home):
    folder = hermes(home, {"MEMORY.md": OLD, "USER.md": "Lives in Lisbon"})
    add(folder)
    (finding,) = open_findings.in_text(opened("USER.md"))
    open_findings.dismiss(opened("USER.md"), finding.key)
    write(folder, {"MEMORY.md": f"Rows\n§\n{OLD}", "USER.md": "Swims\n§\nLives in Lisbon"})
    assert indexed() == []


def test_a_sign_off_outlasts_another_change_to_the_file(home):
    folder = hermes(home, {"MEMORY.md": OLD, "USER.md": "Lives in Lisbon"})
    add(folder)
    sign_off(opened("USER.md"), 1)
    write(folder, {"USER.md": "Lives in Lisbon\n§\nSwims"})
    assert len(indexed()) == 1
    assert "conflict" not in opened("USER.md").memory.waiting_kinds


def test_a_call_compares_no_files_and_leaves_that_to_the_index(home, monkeypatch):
    folder = hermes(home, {"MEMORY.md": "Keeps bees", "USER.md": "Lives in Lisbon"})
    add(folder)
    location = Catalog().find(opened("MEMORY.md").id)
    with monkeypatch.context() as patched:
        patched.delattr(other_files, "findings")
        for text in ("Rows", OLD):
            write(folder, {"MEMORY.md": text})
            catch_up.for_call(location, call_sql.memory_rows(location))
    assert indexed() == [("conflict", "USER.md", 1, "MEMORY.md", 3)]
