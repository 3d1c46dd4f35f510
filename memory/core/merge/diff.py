"""Two texts compared by line and by word, as data for a template to escape."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from rapidfuzz.distance import Indel

from memory.core.markdown.layout import MARKDOWN, SEPARATOR, Layout
from memory.core.markdown.outline import Outline, outline
from memory.core.merge.align import gaps_between, in_order
from memory.core.merge.matching import match
from memory.core.merge.restoring import restored
from memory.core.text import split_lines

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

    @property
    def change_id(self) -> str:
        """The id by which this row's change is reverted. An edit's id is on its added row."""
        if self.text.strip() in ("", SEPARATOR):
            return ""  # these come and go with the lines around them
        if self.kind is RowKind.ADDED:
            return f"new-{self.new_number}"
        return f"old-{self.old_number}" if self.kind is RowKind.REMOVED and self.counterpart is None else ""

    @property
    def spans(self) -> list[tuple[str, bool]]:
        """The text in pieces, each with whether it differs. Worked out only for rows that are shown."""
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
    old: Outline = field(repr=False)
    new: Outline = field(repr=False)
    pairs: dict[int, int] = field(repr=False)  # the index of each old line that stayed, moved or was edited
    layout: Layout = field(repr=False)

    @property
    def changed(self) -> bool:
        return bool(self.added or self.removed or self.moved)

    def without(self, change_ids: Collection[str]) -> str:
        """The new text, with some of its changes undone."""
        origins = {j: i for i, j in self.pairs.items()}
        back = []
        dropped = []
        for row in self.rows:
            if not row.change_id or row.change_id not in change_ids:
                continue
            if row.new_number is None:
                back.append((row.old_number or 0) - 1)
            elif row.counterpart is None:
                dropped.append(row.new_number - 1)
            else:
                back.append(origins[row.new_number - 1])
        return restored(
            self.old, self.new, self.pairs, [*back, *self._gaps_above(back)], dropped, self.layout
        )

    def _gaps_above(self, indexes: list[int]) -> Iterator[int]:
        """A blank line inside an entry is part of the outline. It returns with the line below it."""
        removed = (row for row in self.rows if row.kind is RowKind.REMOVED and not row.text.strip())
        gaps = {row.old_number - 1 for row in removed if row.old_number}.intersection(self.old.written)
        for index in indexes:
            while (index := index - 1) in gaps:
                yield index

    def added_lines(self, change_ids: Collection[str] | None = None) -> list[str]:
        return [
            row.text
            for row in self.rows
            if row.kind is RowKind.ADDED and (change_ids is None or row.change_id in change_ids)
        ]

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
    counts = Counter(row.kind for row in rows)
    return Diff(
        rows, counts[RowKind.ADDED], counts[RowKind.REMOVED], len(moved), old, new, in_place | moved, layout
    )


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


def _blank_pairs(old: list[str], new: list[str], in_place: dict[int, int]) -> Iterator[tuple[int, int]]:
    """Blank lines are no part of the outline, so they are paired in order between the lines that stayed."""
    for removed, added in gaps_between(list(in_place.items()), len(old), len(new)):
        if removed and added:
            old_blanks = [i for i in removed if not old[i].strip()]
            new_blanks = [j for j in added if not new[j].strip()]
            yield from zip(old_blanks, new_blanks, strict=False)
