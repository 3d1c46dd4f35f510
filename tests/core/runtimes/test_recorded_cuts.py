"""What the real runtimes delivered of some made-up files."""

import json

import pytest

from memory.core.text import split_lines
from tests import runtimes
from tests.support import DATA

CASES = [json.loads(line) for line in (DATA / "other-runtimes.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['runtime']}-{case['case']}")
def test_the_same_lines_are_dropped(case, home):
    if case["runtime"] == "openclaw":
        folder = runtimes.openclaw(home, case["files"], case["config"])
    else:
        folder = runtimes.claude_code(home, case["files"])
    for name, ranges in case["dropped"].items():
        snapshot = runtimes.snapshot_of(folder, name)
        lines = split_lines(snapshot.text)
        dropped = [
            number
            for number in runtimes.cut_of(snapshot).dropped_lines
            if lines[number - 1].startswith("- L")
        ]
        assert dropped == [number for first, last in ranges for number in range(first, last + 1)], name
