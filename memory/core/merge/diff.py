"""Two texts compared by line and by word, as data for a template to escape."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum

from rapidfuzz.distance import Indel

from memory.core.merge.align import align, gaps_between, is_similar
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

    @property
    def changed(self) -> bool:
        return bool(self.added or self.removed or self.moved)

    def without(self, change_ids: Collection[str]) -> str:
        """The new text, with some of its changes undone."""
        lines = []
        for row in self.rows:
            if row.change_id and row.change_id in change_ids:
                earlier = row.text if row.old_number else row.counterpart
                lines += [] if earlier is None else [earlier]
            elif row.new_number:
                lines.append(row.text)
        return "".join(f"{line}\n" for line in lines)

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


def diff(old_text: str, new_text: str) -> Diff:
    rows = list(_rows(split_lines(old_text), split_lines(new_text)))
    counts = Counter(row.kind for row in rows)
    return Diff(rows, counts[RowKind.ADDED], counts[RowKind.REMOVED], counts[RowKind.MOVED_TO])


def word_spans(text: str, other: str) -> list[tuple[str, bool]]:
    words = _WORD.findall(text)
    steps = Indel.opcodes(words, _WORD.findall(other)).as_list()
    return [("".join(words[start:end]), tag != "equal") for tag, start, end, _, _ in steps if end > start]


def _rows(old: list[str], new: list[str]) -> Iterator[Row]:
    found = align(old, new)
    origins = {j: i for i, j in found.moved.items()}
    edited = {i: j for i, j in found.edited.items() if is_similar(old[i], new[j])}
    # An edit's two rows stand together, so that undoing it puts the old line where it was.
    for removed, added in gaps_between(sorted((found.kept | edited).items()), len(old), len(new)):
        for i in removed:
            if i in found.moved:
                yield Row(RowKind.MOVED_FROM, old[i], i + 1, moved_number=found.moved[i] + 1)
            else:
                yield Row(RowKind.REMOVED, old[i], i + 1)
        for j in added:
            if j in origins:
                yield Row(RowKind.MOVED_TO, new[j], None, j + 1, moved_number=origins[j] + 1)
            else:
                yield Row(RowKind.ADDED, new[j], None, j + 1)
        i, j = removed.stop, added.stop
        if i in edited:
            yield Row(RowKind.REMOVED, old[i], i + 1, counterpart=new[j])
            yield Row(RowKind.ADDED, new[j], None, j + 1, counterpart=old[i])
        elif i < len(old):
            yield Row(RowKind.SAME, old[i], i + 1, j + 1)
