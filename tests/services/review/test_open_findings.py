import json

import pytest
from django.utils import timezone

from memory.services.review import open_findings
from memory.services.writes import write_path
from tests.callers import live
from tests.doors import output
from tests.reviewing import RISKY, queue, under
from tests.support import make_agent, open_agent, run, run_failing, run_json

pytestmark = pytest.mark.django_db


def test_a_conflict_names_each_sides_author_and_date(root):
    make_agent(root, text="")
    write_path.save(open_agent(), "- Database: MySQL\n")
    output(live().call_tool, "edit_working_memory", append="- Database: PostgreSQL")
    (finding,) = open_findings.in_text(open_agent())
    today = f"{timezone.now():%Y-%m-%d}"
    assert finding.message.endswith(
        f"Line 1 was written by owner on {today}. Line 2 was written by ada on {today}."
    )


def test_a_dismissed_finding_stays_dismissed_and_is_not_held_again(root):
    path = under("guarded", root, RISKY)
    open_findings.dismiss(open_agent(), open_findings.in_text(open_agent())[0].key)
    assert queue() == []
    path.write_text("- base\n")
    assert live().update("- base\n" + RISKY)["status"] == "saved"
    assert open_findings.in_text(open_agent()) == []


def test_lint_names_a_finding_and_fails_only_for_an_agent_that_has_one(root, data):
    make_agent(root, text="- Password: tulip-88-garden\n")
    make_agent(root, "clean")
    run("policy", "ada", "review")
    run("write", "ada", stdin="- new\n")
    (finding,) = json.loads(run_failing("lint", "--json").stdout)
    assert finding["agent"] == "ada"
    assert finding["kind"] == "secret"
    assert finding["line"] == 1
    assert run_json("lint", "clean") == []


def test_a_conflict_names_no_author_for_a_line_whose_author_is_not_known(root):
    path = make_agent(root, text="- Database: MySQL\n")
    open_agent()
    path.write_text("- Database: MySQL\n- Database: PostgreSQL\n")
    (finding,) = open_findings.in_text(open_agent())
    assert finding.message.endswith(f"Line 2 came from an outside edit on {timezone.now():%Y-%m-%d}.")
    assert "unknown" not in finding.message
    assert "Line 1 came" not in finding.message


def test_a_conflict_names_no_author_if_one_write_brought_both_lines(root):
    make_agent(root, text="")
    write_path.save(open_agent(), "- Database: MySQL\n- Database: PostgreSQL\n")
    (finding,) = open_findings.in_text(open_agent())
    assert "owner" not in finding.message
