from collections import Counter

from hypothesis import example, given
from hypothesis import strategies as st

from memory.core.markdown.lines import has_words
from memory.core.markdown.outline import heading_title
from memory.core.merge import pins
from memory.core.merge.clashes import Side
from memory.core.merge.three_way import merge
from memory.core.text import split_lines
from tests.fuzzing.texts import LINES, edited, text

THREE = LINES.flatmap(lambda base: st.tuples(st.just(base), edited(base, "mine"), edited(base, "theirs")))


def merged(base, mine, theirs):
    result = merge(text(base), text(mine), text(theirs))
    lines = split_lines(result.text({clash.key: Side.BOTH for clash in result.clashes}))
    return Counter(lines), result.clashes


@given(THREE)
def test_no_new_line_is_lost_and_none_is_made_up(sides):
    base, mine, theirs = map(Counter, sides)
    result, _ = merged(*sides)
    for line in filter(has_words, mine + theirs + result):
        assert result[line] <= mine[line] + theirs[line], line
        if not base[line]:
            assert result[line] >= max(mine[line], theirs[line]), line


@given(THREE)
def test_a_line_that_both_kept_is_there_once_and_one_that_either_removed_is_gone(sides):
    base, mine, theirs = map(Counter, sides)
    result, clashes = merged(*sides)
    for line in filter(has_words, base):
        if base[line] == mine[line] == theirs[line] == 1:
            assert result[line] == 1, line
        elif base[line] == 1 == mine[line] + theirs[line] and not clashes and heading_title(line) is None:
            assert result[line] == 0, line


@given(THREE)
@example((["# y <!-- pinned -->"], ["```", "# y <!-- pinned -->"], []))
def test_no_write_by_a_tool_changes_which_lines_are_pinned(sides):
    current, proposed, _ = map(text, sides)
    assert pins.pinned_facts(pins.enforced(current, proposed)[0]) == pins.pinned_facts(current)
