import pytest
from hypothesis import given

from memory.core.errors import InvalidInput
from memory.core.merge.diff import RowKind, diff
from tests.core.merge.texts import ANY_LINES, text


def test_a_diff_marks_words_and_shows_moves_as_moves():
    result = diff(text("first|b|c|- Plan: basic"), text("b|c|- Plan: pro|first"))
    assert result.added == 1
    assert result.removed == 1
    assert result.moved == 1
    assert [row.spans for row in result.rows if row.kind is RowKind.ADDED] == [
        [("- Plan: ", False), ("pro", True)]
    ]


def test_a_diff_folds_what_is_far_from_a_change():
    old = [str(number) for number in range(30)]
    hunks = diff(text(old), text([*old[:10], *old[11:], "end"])).hunks()
    assert [(hunk.skipped, len(hunk.rows)) for hunk in hunks] == [(7, 7), (13, 4)]


@given(ANY_LINES, ANY_LINES)
def test_a_diff_holds_both_texts(old, new):
    rows = diff(text(old), text(new)).rows
    assert [row.text for row in rows if row.old_number] == old
    assert [row.text for row in rows if row.new_number] == new


def test_a_reverted_removal_returns_under_its_own_parents():
    changes = diff(text("## Ann|- tea|## Bob|- pets|  - a cat|- cake"), text("## Ann|- tea"))
    assert changes.without({"old-5"}) == text("## Ann|- tea|## Bob|- pets|  - a cat")


def test_a_parent_is_not_reverted_from_under_a_line_that_stays():
    changes = diff(text("## Ann|- tea"), text("## Ann|- tea|## Bob|- nuts"))
    with pytest.raises(InvalidInput, match="line 4 would lose"):
        changes.without({"new-3"})
