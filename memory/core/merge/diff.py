"""Two texts compared by line and by word, as data for a template to escape."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum

from rapidfuzz.distance import Indel

from memory.core.markdown.blocks import LineKind
from memory.core.markdown.layout import ENTRIES, MARKDOWN, SEPARATOR, Layout
from memory.core.markdown.outline import ROOT, Outline, outline
from memory.core.markdown.tables import shifts_columns
from memory.core.merge.align import gaps_between, in_order
from memory.core.merge.line_match import match
from memory.core.merge.revert import restored
from memory.core.text import split_lines

ALL = "all"  # the id of every change at once

_CONTEXT = 3
_LONGEST_COMPARED_LINE = 5_000
# Chinese and Japanese have no spaces, so there each character stands for a word.
_WORD = re.compile(r"[^\W\u2e80-\u9fff]+|\s+|.")


class RowKind(StrEnum):
    SAME = "same"
    ADDED = "added"
    REMOVED = "removed"
    MOVED_FROM = "moved-from"
    MOVED_TO = "moved-to"


@dataclass(frozen=True, slots=True)
class Row:
    kind: RowKind
    text: str
    old_number: int | None = None
    new_number: int | None = None
    moved_number: int | None = None  # the other end of a move
    counterpart: str | None = None  # the other side of an edit
    goes_with: str = ""  # the id of an earlier change to the same fact or entry. They are reverted together

    @property
    def change_id(self) -> str:
        """The id by which this row's change is reverted. An edit or a move has its id on its new row."""
        if self.goes_with or self.text.strip() in ("", SEPARATOR):
            return ""  # these rows are reverted with the lines around them
        if self.kind in (RowKind.ADDED, RowKind.MOVED_TO):
            return f"new-{self.new_number}"
        return f"old-{self.old_number}" if self.is_removal else ""

    @property
    def is_removal(self) -> bool:
        return self.kind is RowKind.REMOVED and self.counterpart is None

    @property
    def spans(self) -> list[tuple[str, bool]]:
        """The text in pieces, each with whether it differs. This is computed only for rows that are shown."""
        if self.counterpart is None or len(self.text) + len(self.counterpart) > _LONGEST_COMPARED_LINE:
            return [(self.text, False)]
        return word_spans(self.text, self.counterpart)


@dataclass(frozen=True)
class Hunk:
    skipped: int  # unchanged lines before it that are not shown
    rows: list[Row]


@dataclass(frozen=True)
class Diff:
    rows: list[Row]
    added: int
    removed: int
    moved: int
    old_text: str = field(repr=False)
    old: Outline = field(repr=False)
    new: Outline = field(repr=False)
    pairs: dict[int, int] = field(repr=False)  # the index of each old line that stayed, moved or was edited
    layout: Layout = field(repr=False)

    @property
    def changed(self) -> bool:
        return bool(self.added or self.removed or self.moved)

    @property
    def change_ids(self) -> set[str]:
        """Empty if only blank lines differ."""
        return {row.change_id for row in self.rows} - {""}

    def without(self, change_ids: Collection[str]) -> str:
        """The new text, with some of its changes undone."""
        if change_ids and (ALL in change_ids or set() < self.change_ids <= set(change_ids)):
            return self.old_text
        pairs = dict(self.pairs)
        origins = {j: i for i, j in pairs.items()}
        back = []
        dropped = []
        for row in self._chosen(change_ids):
            if row.new_number is None:
                back.append((row.old_number or 0) - 1)
                continue
            index = row.new_number - 1
            if index in origins:
                back.append(origins[index])
            if row.counterpart is None:  # it was added here, or moved here
                dropped.append(index)
                pairs.pop(origins.get(index, -1), None)
        return restored(self.old, self.new, pairs, [*back, *self._gaps_above(back)], dropped, self.layout)

    def _chosen(self, change_ids: Collection[str] | None) -> list[Row]:
        every = change_ids is None or ALL in change_ids
        wanted = self.change_ids if every else set(change_ids or ()) - {""}
        return [row for row in self.rows if (row.goes_with or row.change_id) in wanted]

    def _gaps_above(self, indexes: list[int]) -> Iterator[int]:
        """The removed blank lines inside an entry, which are restored with the line below them."""
        removed = (row for row in self.rows if row.kind is RowKind.REMOVED and not row.text.strip())
        gaps = {row.old_number - 1 for row in removed if row.old_number}.intersection(self.old.written)
        for index in indexes:
            while (index := index - 1) in gaps:
                yield index

    def added_lines(self, change_ids: Collection[str] | None = None) -> list[str]:
        return [row.text for row in self._chosen(change_ids) if row.kind is RowKind.ADDED]

    def removed_lines(self, change_ids: Collection[str] | None = None) -> list[str]:
        """The lines that were removed outright. Edited lines are not included."""
        return [row.text for row in self._chosen(change_ids) if row.is_removal]

    def hunks(self) -> list[Hunk]:
        """The changed rows, with a few unchanged ones around each."""
        hunks: list[Hunk] = []
        end = 0
        for index, row in enumerate(self.rows):
            if row.kind is not RowKind.SAME:
                start = max(end, index - _CONTEXT)
                if not hunks or start > end:
                    hunks.append(Hunk(start - end, []))
                end = index + _CONTEXT + 1
                hunks[-1].rows.extend(self.rows[start:end])
        return hunks


def diff(old_text: str, new_text: str, layout: Layout = MARKDOWN) -> Diff:
    old, new = outline(layout.outlined(old_text)), outline(layout.outlined(new_text))
    pairs = match(old, new).pairs
    in_place = dict(in_order(sorted(pairs.items())))
    # A line that both moved and changed is shown as removed and added, which is easier to read.
    moved = {i: j for i, j in pairs.items() if i not in in_place and old.contents[i] == new.contents[j]}
    anchors = sorted([*in_place.items(), *_blank_pairs(old.lines, new.lines, in_place)])
    rows = list(_rows(split_lines(old_text), split_lines(new_text), anchors, moved))
    rows = _with_groups(rows, old, new, in_place | moved, layout)
    counts = Counter(row.kind for row in rows)
    added, removed = counts[RowKind.ADDED], counts[RowKind.REMOVED]
    return Diff(rows, added, removed, len(moved), old_text, old, new, in_place | moved, layout)


def word_spans(text: str, other: str) -> list[tuple[str, bool]]:
    words = _WORD.findall(text)
    steps = Indel.opcodes(words, _WORD.findall(other)).as_list()
    return [("".join(words[start:end]), tag != "equal") for tag, start, end, _, _ in steps if end > start]


def _rows(
    old: list[str], new: list[str], anchors: list[tuple[int, int]], moved: dict[int, int]
) -> Iterator[Row]:
    origins = {j: i for i, j in moved.items()}
    for removed, added in gaps_between(anchors, len(old), len(new)):
        for i in removed:
            if i in moved:
                yield Row(RowKind.MOVED_FROM, old[i], i + 1, moved_number=moved[i] + 1)
            else:
                yield Row(RowKind.REMOVED, old[i], i + 1)
        for j in added:
            if j in origins:
                yield Row(RowKind.MOVED_TO, new[j], None, j + 1, moved_number=origins[j] + 1)
            else:
                yield Row(RowKind.ADDED, new[j], None, j + 1)
        i, j = removed.stop, added.stop
        if i == len(old):
            return
        if old[i] == new[j]:
            yield Row(RowKind.SAME, old[i], i + 1, j + 1)
        else:
            yield Row(RowKind.REMOVED, old[i], i + 1, counterpart=new[j])
            yield Row(RowKind.ADDED, new[j], None, j + 1, counterpart=old[i])


def _with_groups(
    rows: list[Row], old: Outline, new: Outline, pairs: dict[int, int], layout: Layout
) -> list[Row]:
    """Group the changes to one fact or entry, so that they are reverted together.

    Two facts or entries are also grouped if a line has moved from one to the other.
    """
    old_heads = _heads(old, new, pairs, layout)
    new_heads = _heads(new, old, {j: i for i, j in pairs.items()}, layout)
    if not (old_heads or new_heads):
        return rows
    tied: dict[tuple[bool, int], tuple[bool, int]] = {}

    def group(index: int, *, is_new: bool) -> tuple[bool, int]:
        key = is_new, (new_heads if is_new else old_heads).get(index, index)
        while key in tied:
            key = tied[key]
        return key

    for i, j in pairs.items():
        if (before := group(i, is_new=False)) != (after := group(j, is_new=True)):
            tied[after] = before
    first_ids: dict[tuple[bool, int], str] = {}
    result = []
    for row in rows:
        first = row.change_id
        if first:
            index = (row.new_number or row.old_number or 0) - 1
            first = first_ids.setdefault(group(index, is_new=bool(row.new_number)), first)
        result.append(row if first == row.change_id else replace(row, goes_with=first))
    return result


def _heads(shape: Outline, other: Outline, pairs: dict[int, int], layout: Layout) -> dict[int, int]:
    """For each line that cannot be reverted by itself, the first line of its group.

    A group is a wrapped item, an entry, an added or removed code block, or a table whose columns changed.
    """
    heads = dict(shape.heads)
    for index in reversed(shape.children):
        if index == ROOT:
            continue
        kind = shape.kinds[index]
        if kind is LineKind.TABLE and index in pairs:
            is_whole = shifts_columns(shape.lines[index], other.lines[pairs[index]])
        else:
            is_whole = layout is ENTRIES or (kind is LineKind.OPENER and index not in pairs)
        if is_whole:
            heads |= dict.fromkeys(range(index + 1, shape.end_of(index)), index)
    return heads


def _blank_pairs(old: list[str], new: list[str], in_place: dict[int, int]) -> Iterator[tuple[int, int]]:
    """Blank lines are no part of the outline, so they are paired in order between the lines that stayed."""
    for removed, added in gaps_between(list(in_place.items()), len(old), len(new)):
        if removed and added:
            old_blanks = [i for i in removed if not old[i].strip()]
            new_blanks = [j for j in added if not new[j].strip()]
            yield from zip(old_blanks, new_blanks, strict=False)
