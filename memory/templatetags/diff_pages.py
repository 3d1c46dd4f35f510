"""Splits a long diff into pages. A changed line is always shown whole."""

from dataclasses import dataclass, replace

from memory.core.findings.secrets import masked, masked_below_labels
from memory.core.markdown.blocks import front_matter_length
from memory.core.merge.diff import ALL, Diff, Hunk, Row, RowKind
from memory.core.messages import shorten

PAGE_ROWS = 500
PAGE_CHARACTERS = 100_000  # a longer line has a page to itself
_LONGEST_UNCHANGED = 1_000


@dataclass(frozen=True)
class DiffPage:
    hunks: list[Hunk]
    number: int
    count: int  # of pages


def page_of(diff: Diff, wanted: int) -> DiffPage:
    """The page with that number, or the nearest."""
    pages: list[list[Hunk]] = [[]]
    rows = characters = 0
    old_front, new_front = front_matter_length(diff.old.lines), front_matter_length(diff.new.lines)
    for hunk in diff.hunks():
        pages[-1].append(Hunk(hunk.skipped, []))
        for row in hunk.rows:
            length = min(len(row.text), _LONGEST_UNCHANGED) if row.kind is RowKind.SAME else len(row.text)
            if rows >= PAGE_ROWS or (rows and characters + length > PAGE_CHARACTERS):
                pages.append([Hunk(0, [])])
                rows = characters = 0
            # Front matter is the runtime's metadata, so its lines cannot be reverted one by one.
            is_front = 0 < (row.old_number or 0) <= old_front or 0 < (row.new_number or 0) <= new_front
            pages[-1][-1].rows.append(replace(row, goes_with=ALL) if is_front else row)
            rows += 1
            characters += length
    number = min(max(wanted, 1), len(pages))
    shown = (hunk for hunk in pages[number - 1] if hunk.rows)
    hunks = [Hunk(hunk.skipped, [_shown(row, diff) for row in hunk.rows]) for hunk in shown]
    return DiffPage(hunks, number, len(pages))


def _shown(row: Row, diff: Diff) -> Row:
    if row.kind is not RowKind.SAME or len(row.text) <= _LONGEST_UNCHANGED:
        return replace(row, text=masked_below_labels(row.text, (diff.old.text, diff.new.text)))
    # Masked first, since half a secret would not be recognised.
    return replace(row, text=shorten(masked(row.text), _LONGEST_UNCHANGED))
