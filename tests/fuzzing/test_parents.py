"""Two sides change one well-formed document. The trees say where each line belongs."""

from collections import Counter
from random import Random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from memory.core.markdown.outline import ROOT, outline
from memory.core.merge import pins
from memory.core.merge.line_match import match
from memory.core.merge.revert import restored
from memory.core.merge.three_way import merge
from memory.core.text import join_lines
from tests.fuzzing.documents import REPEATED_FIELDS, REPEATED_HEADINGS, Document

pytestmark = pytest.mark.slow

SEEDS = st.integers(0, 2**32)
CASES_PER_SEED = 10


def cases(seed):
    random = Random(seed)
    for _ in range(CASES_PER_SEED):
        base = Document(random)
        yield base, base.changed(random.randint(1, 3)), base.changed(random.randint(1, 3))


def said(shape, index):
    return "" if index == ROOT else shape.title(index) or shape.contents[index]


def stands_under_its_parent(shape, index, line_id, side, other):
    """A parent may have either side's wording. A common one, like "Notes", is told by its own parent."""
    parent = side.parents()[line_id]
    wordings = {parent.content, other.lines().get(parent.id, parent).content}
    found = said(shape, shape.parents[index])
    if found not in wordings:
        return False
    if found not in (*REPEATED_HEADINGS, *REPEATED_FIELDS, "```sh"):
        return True
    return any(
        stands_under_its_parent(shape, shape.parents[index], parent.id, one, another)
        for one, another in ((side, other), (other, side))
        if parent.id in one.parents()
    )


def check_parents(base, mine, theirs):
    result = merge(base.text(), mine.text(), theirs.text())
    if result.clashes:
        return
    shape = outline(result.text({}))
    for side, other in ((mine, theirs), (theirs, mine)):
        for line in map(side.lines().get, side.written & side.lines().keys()):
            places = [index for index in shape.written if said(shape, index) == line.content]
            assert any(stands_under_its_parent(shape, index, line.id, side, other) for index in places), (
                line.content
            )


def check_independence(base, mine, theirs):
    if mine.claimed & theirs.claimed - {base.root.id}:
        return
    result = merge(base.text(), mine.text(), theirs.text())
    assert not result.clashes
    shapes = [outline(text) for text in (base.text(), mine.text(), theirs.text(), result.text({}))]
    was, my_lines, their_lines, merged = (Counter(filter(None, shape.wordings)) for shape in shapes)
    assert merged == my_lines + their_lines - was


@given(SEEDS)
def test_every_added_or_edited_line_is_under_its_own_parent_or_is_a_conflict(seed):
    for case in cases(seed):
        check_parents(*case)


@given(SEEDS)
def test_changes_to_different_lines_never_conflict_and_all_apply(seed):
    for case in cases(seed):
        check_independence(*case)


@given(SEEDS)
@example(1358)  # the pinned line is edited, and its heading renamed
def test_a_pin_stays_under_its_parents_whatever_a_tool_writes(seed):
    for base, rewrite, _ in cases(seed):
        lines = base.text().splitlines()
        items = [number for number, line in enumerate(lines, 1) if line.lstrip().startswith("- ")]
        current = pins.toggled(base.text(), items[seed % len(items)])
        assert pins.pinned_facts(pins.enforced(current, rewrite.text())[0]) == pins.pinned_facts(current)


@given(SEEDS)
def test_a_line_that_is_put_back_has_the_path_that_it_had(seed):
    for base, _, _ in cases(seed):
        old = outline(base.text())
        parent = list(old.children)[1:][seed % (len(old.children) - 1)]
        line = old.end_of(parent) - 1
        new = outline(join_lines(old.lines[:parent] + old.lines[line + 1 :]))
        result = outline(restored(old, new, match(old, new).pairs, back=[line]))
        assert {old.fact_keys[line], *new.fact_keys.values()} <= set(result.fact_keys.values())
