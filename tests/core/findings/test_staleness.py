import pytest

from memory.core.findings import staleness


@pytest.mark.parametrize("marker", ["until 2026-1-5", "Until 2026-01-05", "until 2026-02-30"])
def test_a_mistyped_last_day_is_a_finding(marker):
    text = f"- good <!-- until 2999-01-05 -->\n- bad <!-- {marker} -->\n```\n<!-- {marker} -->\n```\n"
    assert [finding.line for finding in staleness.unreadable_markers(text)] == [2]
