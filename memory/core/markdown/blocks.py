"""Classifies each line of a text as CommonMark does. Front matter is handled separately.

The parser is pulldown-cmark, through pyromark. markdown-it, which renders the pages, is 25 times slower.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from enum import IntEnum, auto
from itertools import accumulate
from typing import Any

import pyromark

_CODE_INDENT = 4
_FENCE = re.compile(r"`{3,}|~{3,}")
# Lines that need no parser: a `#` heading, a one-line comment, an empty line, or prose or a list item that
# starts with a word.
_PLAIN = re.compile(r"#{1,6} |<!--.*-->| *(?:[-*+] |\d\. )?(?:\*\*)?[^\W\d_]|$")
_FRONT_MATTER_KEY = re.compile(r"[\w\"'][^:]*:(?:\s|$)")


class LineKind(IntEnum):
    BLANK = auto()
    TEXT = auto()
    ITEM = auto()  # the first line of a list item
    HEADING = auto()
    RULE = auto()
    TABLE = auto()  # a table's header row
    ROW = auto()
    UNDERLINE = auto()  # the line under a setext heading or a table's header row
    OPENER = auto()  # the first line of fenced code, front matter, or a comment of several lines
    VERBATIM = auto()  # a line between an opener and its closer
    CLOSER = auto()


PROSE = (LineKind.TEXT, LineKind.ITEM)


FRAME_KINDS = (LineKind.UNDERLINE, LineKind.CLOSER)  # these are added and removed with their parent


class Blocks:
    """The kind of each line. List items are left as TEXT here, and `Outline` finds them."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self.kinds = [LineKind.TEXT if line.strip() else LineKind.BLANK for line in lines]
        self.levels: dict[int, int] = {}  # each heading's level, by its line
        self.owners: dict[int, int] = {}  # for a line that belongs to a block, the block's first line
        self.closers = [""] * len(lines)  # for each line, what would close the fence that is open after it
        if all(map(_PLAIN.match, lines)):  # most memories are this plain, so skip the parser
            for index, line in enumerate(lines):
                if line.startswith("#"):
                    self._mark_heading(index, index, level=line.index(" "))
            return
        if skipped := front_matter_length(lines):
            self._mark_verbatim(0, skipped - 1, closed=True)
        self._parse([*[""] * skipped, *lines[skipped:]])

    def _parse(self, lines: list[str]) -> None:
        starts = [0, *accumulate(len(line.encode()) + 1 for line in lines)]  # the parser counts bytes
        list_end = quote_end = 0
        events: Any = pyromark.events_with_range(
            "\n".join(lines) + "\n", options=pyromark.Options.ENABLE_TABLES
        )
        for event, span in events:
            tag: Any = event if isinstance(event, str) else event.get("Start")
            if tag is None or tag == "Item" or span["start"] < quote_end:
                continue
            name = tag if isinstance(tag, str) else next(iter(tag))
            first = bisect_right(starts, span["start"]) - 1
            last = self._last_written(first, bisect_right(starts, span["end"] - 1) - 1)
            in_list = span["start"] < list_end
            if name == "BlockQuote":
                quote_end = span["end"]
            elif name == "List":
                list_end = max(list_end, span["end"])
            elif name == "Heading" and not in_list:
                self._mark_heading(first, last, level=int(tag[name]["level"][1]))
            elif name == "Rule" and not in_list:
                self.kinds[first] = LineKind.RULE
            elif name == "Table":
                self._mark_table(first, last)
            elif name == "CodeBlock" and tag[name] != "Indented":
                self._mark_fence(first, last, in_list=in_list)
            elif name == "HtmlBlock" and last > first and lines[first].lstrip().startswith("<!--"):
                self._mark_verbatim(first, last, closed="-->" in lines[last])

    def _last_written(self, first: int, last: int) -> int:
        while last > first and self.kinds[last] is LineKind.BLANK:
            last -= 1
        return last

    def _mark_heading(self, first: int, last: int, level: int) -> None:
        if self.kinds[first] is LineKind.BLANK:  # an underlined line of Unicode white space
            return
        self.kinds[first] = LineKind.HEADING
        self.levels[first] = level
        self._mark_inside(first, last, LineKind.UNDERLINE)

    def _mark_table(self, first: int, last: int) -> None:
        if last > first:
            self.kinds[first] = LineKind.TABLE
            self._mark_inside(first, last, LineKind.ROW)
            self.kinds[first + 1] = LineKind.UNDERLINE

    def _mark_fence(self, first: int, last: int, *, in_list: bool) -> None:
        fence = _FENCE.search(self._lines[first])
        if fence is None:
            return
        column = len(self._lines[first][: fence.start()].expandtabs(_CODE_INDENT))
        marks = self._lines[last].strip(" \t")
        closed = (
            last > first
            and marks.startswith(fence[0])
            and not marks.strip(fence[0][0])
            and indent_of(self._lines[last]) < (column if in_list else 0) + _CODE_INDENT
        )
        self._mark_verbatim(first, last, closed=closed)
        end = last if closed else last + 1
        while not closed and end < len(self._lines) and self.kinds[end] is LineKind.BLANK:
            end += 1
        self.closers[first:end] = [" " * column + fence[0]] * (end - first)

    def _mark_verbatim(self, first: int, last: int, *, closed: bool) -> None:
        self.kinds[first] = LineKind.OPENER
        self._mark_inside(first, last, LineKind.VERBATIM)
        if closed:
            self.kinds[last] = LineKind.CLOSER

    def _mark_inside(self, first: int, last: int, kind: LineKind) -> None:
        for index in range(first + 1, last + 1):
            if self.kinds[index] is not LineKind.BLANK:
                self.kinds[index] = kind
                self.owners[index] = first


def indent_of(line: str) -> int:
    if "\t" not in line:
        return len(line) - len(line.lstrip(" "))
    margin = line[: len(line) - len(line.lstrip(" \t"))]
    return len(margin.expandtabs(_CODE_INDENT))


def front_matter_length(lines: Sequence[str]) -> int:
    """The number of lines of front matter, counting its fences, or 0 if there is none.

    A text may also start with a horizontal rule, so the first line that is not a comment must look like YAML.
    """
    if not lines or lines[0].rstrip() != "---":
        return 0
    end = next((index for index in range(1, len(lines)) if lines[index].rstrip() in ("---", "...")), 0)
    entries = (line for line in lines[1:end] if line.strip() and not line.startswith("#"))
    return end + 1 if end and _FRONT_MATTER_KEY.match(next(entries, "")) else 0
