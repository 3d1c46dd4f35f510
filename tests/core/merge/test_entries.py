"""Merging a file of entries, in which a line that holds only § separates two facts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.core.markdown.layout import ENTRIES
from memory.core.merge import pins
from memory.core.merge.clashes import Side
from memory.core.merge.diff import diff
from memory.core.merge.three_way import merge, merged_text

POOL = [
    "Likes tea",
    "# Deploys\nGo out on Monday",
    "- a list\n  - nested\n\nafter a gap",
    "```\nan open fence",
    "---",
    "Section § 12 applies",
    "Bob\nallergic to nuts",
    "Ann, the vet\nworks nights",
]


def joined(*entries):
    return ENTRIES.joined(entries)


@pytest.mark.parametrize("base", [(), ("Likes tea",), ("Likes tea", "Has a cat")])
def test_entries_that_both_sides_add_stay_apart(base):
    text = merged_text(joined(*base), joined(*base, "mine"), joined(*base, "theirs"), layout=ENTRIES)
    assert text == joined(*base, "theirs", "mine")


def test_a_line_added_to_a_removed_entry_is_a_clash_about_the_whole_entry():
    base = joined("Ann\nlikes tea", "Bob\nlikes coffee")
    result = merge(base, f"{base}\nallergic to nuts", "Ann\nlikes tea", ENTRIES)
    [clash] = result.clashes
    assert result.text({clash.key: Side.MINE}) == f"{base}\nallergic to nuts"


def test_both_sides_of_a_clash_are_two_entries():
    result = merge("Port: 80", "Port: 8080", "Port: 443", ENTRIES)
    assert result.text({result.clashes[0].key: Side.BOTH}) == joined("Port: 443", "Port: 8080")


def test_a_reverted_removal_is_an_entry_again():
    change = diff("Likes tea", "Owns a boat", ENTRIES)
    assert sorted(ENTRIES.split(change.without(["old-1"]))) == ["Likes tea", "Owns a boat"]


def test_a_pinned_entry_that_a_tool_drops_returns_as_an_entry():
    current = joined("Likes tea", "Never deploy <!-- pinned -->")
    assert pins.enforced(current, "Likes tea", ENTRIES)[0].strip() == current


@given(st.permutations(POOL), st.lists(st.booleans(), min_size=8, max_size=8))
def test_every_entry_comes_out_whole_when_both_sides_add_and_remove(entries, kept):
    base, my_new, their_new = entries[:4], entries[4:6], entries[6:]
    mine = [entry for entry, keep in zip(base, kept, strict=False) if keep]
    theirs = [entry for entry, keep in zip(base, kept[4:], strict=True) if keep]
    text = merged_text(joined(*base), joined(*mine, *my_new), joined(*theirs, *their_new), layout=ENTRIES)
    assert text == joined(*ENTRIES.split(text))
    assert sorted(ENTRIES.split(text)) == sorted([*set(mine).intersection(theirs), *my_new, *their_new])


@given(st.permutations(POOL), st.integers(0, 8), st.integers(0, 8))
def test_reverting_every_row_gives_the_old_entries(entries, end, start):
    old = joined(*entries[:end])
    change = diff(old, joined(*entries[start:]), ENTRIES)
    reverted = change.without({row.change_id for row in change.rows})
    assert sorted(ENTRIES.split(reverted)) == sorted(entries[:end])
