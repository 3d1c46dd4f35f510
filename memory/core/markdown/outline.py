"""A text as a tree of lines. A fact is a line together with its path: the lines that it stands under."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from memory.core.caches import by_text
from memory.core.markdown.blocks import FRAME_KINDS, Blocks, LineKind, indent_of
from memory.core.markdown.pin_marker import PIN, unpinned
from memory.core.text import split_lines, version_of

ROOT = -1  # the parent of lines that stand under nothing

_HEADING = re.compile(r" {0,3}#{1,6}(?:[ \t]+(.*)|$)")
_BULLET = re.compile(r"[ \t]*(?:[-*+]|\d{1,9}[.)])(?:[ \t]+|$)")
_LABEL = re.compile(r"(?!>|<!--)(?:.*[:：][*_]*|(\*\*|__)[^*]*[^*.!?]\1(?: ?\([^()]*\))?)")
_NESTING = 2  # columns of indentation
# These prefixes tell apart lines of different kinds with the same words. No real line has a newline.
_PREFIXES = {
    LineKind.HEADING: "heading\n",
    LineKind.TABLE: "table\n",
    LineKind.UNDERLINE: "underline\n",
    LineKind.OPENER: "opener\n",
    LineKind.VERBATIM: "verbatim\n",
    LineKind.CLOSER: "closer\n",
}


@dataclass(frozen=True)
class Section:
    """A heading and the lines up to the next one. Lines before any heading have the title ""."""

    title: str
    start: int  # zero-based, as in a slice
    end: int
    level: int = 0


class Outline:
    """A line is identified by its index. Blank lines are not in the tree. Use `outline` to get one cached."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = split_lines(text)
        self._blocks = Blocks(self.lines)
        self.levels = self._blocks.levels
        self.closers = self._blocks.closers

    @cached_property
    def sections(self) -> list[Section]:
        starts = sorted({0, *self.levels}) if self.lines else []
        ends = [*starts[1:], len(self.lines)]
        return [
            Section(self.title(start), start, end, self.levels.get(start, 0))
            for start, end in zip(starts, ends, strict=False)
        ]

    def section_at(self, index: int) -> Section:
        return self.sections[bisect_right(self.sections, index, key=lambda section: section.start) - 1]

    def title(self, index: int) -> str:
        """A heading's words, without its pin. Empty for any other line."""
        if index not in self.levels:
            return ""
        title = heading_title(self.lines[index])
        return unpinned(self.lines[index].strip() if title is None else title)

    def in_code(self, index: int) -> bool:
        """Whether a line belongs to a fenced block, counting the fences themselves."""
        closes_one = self._blocks.kinds[index] is LineKind.CLOSER and self.closers[index - 1]
        return bool(self.closers[index] or closes_one)

    @cached_property
    def _bullet_ends(self) -> list[int]:
        """For each line, the column after its bullet or number, or 0 if it has neither."""
        ends = [match.end() if match else 0 for match in map(_BULLET.match, self.lines)]
        for index in (*self._blocks.owners, *self.levels):
            ends[index] = 0
        return ends

    @cached_property
    def kinds(self) -> list[LineKind]:
        text = LineKind.TEXT
        item = LineKind.ITEM
        pairs = zip(self._blocks.kinds, self._bullet_ends, strict=True)
        return [item if bullet and kind is text else kind for kind, bullet in pairs]

    @cached_property
    def written(self) -> list[int]:
        """The lines that are not blank."""
        blank = LineKind.BLANK
        return [index for index, kind in enumerate(self._blocks.kinds) if kind is not blank]

    @cached_property
    def indents(self) -> list[int]:
        return [indent_of(line) if line.startswith((" ", "\t")) else 0 for line in self.lines]

    @cached_property
    def parents(self) -> list[int]:
        """For each line, the heading, label, list item or line of a block that it stands under.

        Items nest by their indentation. CommonMark needs more indentation under a number than under a dash,
        but people and models who indent two spaces under "1." mean to nest.
        """
        parents = [ROOT] * len(self.lines)
        owners = self._blocks.owners
        levels = self.levels
        indents = self.indents
        bullets = self._bullet_ends
        headings = [ROOT]
        items: list[int] = []
        label: list[int] = []  # the open label, and the lines directly under it so far
        for index in self.written:
            if index in owners:
                parents[index] = self._parent_in_block(index, parents)
            elif index in levels:
                while levels.get(headings[-1], 0) >= levels[index]:
                    headings.pop()
                parents[index] = headings[-1]
                headings.append(index)
                items.clear()
                label.clear()
            else:
                while items and indents[index] < indents[items[-1]] + _NESTING:
                    items.pop()
                if items:
                    parents[index] = items[-1]
                elif label and self.follows_label(index, self.kinds[label[-1]] if len(label) > 1 else None):
                    parents[index] = label[0]
                    label.append(index)
                else:
                    parents[index] = headings[-1]
                    label = [index] if not bullets[index] and self._reads_as_label(index) else []
                if bullets[index] and self._blocks.kinds[index] is not LineKind.RULE:
                    items.append(index)
        return parents

    def _parent_in_block(self, index: int, parents: list[int]) -> int:
        """In code, a line stands under the nearest one above it that is indented less."""
        first = self._blocks.owners[index]
        if self._blocks.kinds[index] is not LineKind.VERBATIM or not self.indents[index]:
            return first
        above = index - 1
        while self._blocks.kinds[above] is LineKind.BLANK:
            above -= 1
        while above != first and self.indents[above] >= self.indents[index]:
            above = parents[above]
        return above

    def _reads_as_label(self, index: int) -> bool:
        return self.kinds[index] is LineKind.TEXT and bool(
            _LABEL.fullmatch(unpinned(self.lines[index]).strip())
        )

    def is_label(self, index: int) -> bool:
        """Whether a line outside a list introduces what follows it, as "Never:" and "**Bob**" do."""
        parent = self.parents[index]
        return (parent == ROOT or parent in self.levels) and self._reads_as_label(index)

    def follows_label(self, index: int, last_kind: LineKind | None) -> bool:
        """Whether a line would belong to a label above it. A label has one list, table or code block.

        `last_kind` is the kind of the label's last child so far, if it has any.
        """
        kind = self.kinds[index]
        if kind is LineKind.ITEM:
            return last_kind in (None, LineKind.ITEM)
        return last_kind is None and (kind is LineKind.TABLE or bool(self.closers[index]))

    @cached_property
    def children(self) -> dict[int, list[int]]:
        """The children of each line that has any."""
        children: dict[int, list[int]] = {}
        parents = self.parents
        for index in self.written:
            children.setdefault(parents[index], []).append(index)
        return children

    @cached_property
    def heads(self) -> dict[int, int]:
        """Maps each continuation line to the line that it continues.

        Continuation lines are the later lines of a wrapped item, an underline, and the line that closes a
        block.
        """
        kinds, parents = self.kinds, self.parents
        heads: dict[int, int] = {}
        for index in [index for index in self.written if kinds[index] is not LineKind.ITEM]:
            parent = parents[index]
            is_text_of_an_item = kinds[index] is LineKind.TEXT and kinds[parent] is LineKind.ITEM
            wraps = is_text_of_an_item and parent != ROOT and heads.get(index - 1, index - 1) == parent
            if wraps or kinds[index] in FRAME_KINDS:
                heads[index] = parent
        return heads

    @cached_property
    def tails(self) -> dict[int, list[int]]:
        """The continuation lines of each line that has any. This is the reverse of `heads`."""
        tails: dict[int, list[int]] = {}
        for index, head in self.heads.items():
            tails.setdefault(head, []).append(index)
        return tails

    def whole(self, index: int) -> list[int]:
        """A line together with its head and continuation lines, such as all the lines of a wrapped item."""
        head = self.heads.get(index, index)
        return [head, *self.tails.get(head, ())]

    def ancestors(self, index: int) -> list[int]:
        """A line's ancestors, the innermost first."""
        found = []
        while (index := self.parents[index]) != ROOT:
            found.append(index)
        return found

    def end_of(self, index: int) -> int:
        """The index after a line and everything under it."""
        while index in self.children:
            index = self.children[index][-1]
        return index + 1

    @cached_property
    def contents(self) -> list[str]:
        """What each line says. Its indentation, its bullet or number, and trailing spaces are only style."""
        pairs = zip(self.lines, self._bullet_ends, strict=True)
        return [line[bullet:].strip() for line, bullet in pairs]

    def marker(self, index: int) -> str:
        """A line's bullet or number, with the space after it."""
        return self.lines[index][: self._bullet_ends[index]].lstrip(" \t")

    @cached_property
    def wordings(self) -> list[str]:
        """A comparison key for each line. Unlike `contents`, it ignores pins and heading levels."""
        wordings = list(self.contents)
        for index in self.levels:
            wordings[index] = self.title(index)
        if PIN in self.text:
            wordings = [unpinned(wording) for wording in wordings]
        for index, kind in enumerate(self._blocks.kinds):
            if kind in _PREFIXES:
                wordings[index] = _PREFIXES[kind] + wordings[index]
        return wordings

    @cached_property
    def fact_keys(self) -> dict[int, str]:
        """A digest of each line's wording and path. Stored blame is keyed by it."""
        keys = {ROOT: ""}
        for index in self.written:
            keys[index] = version_of(f"{keys[self.parents[index]]} {self.wordings[index]}")
        del keys[ROOT]
        return keys

    def path_label(self, index: int) -> str:
        """The headings, labels and list items above a line, such as "Bob › Health"."""
        names = [
            self.title(parent) or unpinned(self.contents[parent])
            for parent in reversed(self.ancestors(index))
            if self.kinds[parent] in (LineKind.HEADING, LineKind.ITEM) or self.is_label(parent)
        ]
        return " › ".join(names)


@by_text
def outline(text: str) -> Outline:
    return Outline(text)


def bullet_width(line: str) -> int:
    """The columns that an item's bullet or number takes, with the space after it."""
    match = _BULLET.match(line)
    return len(match[0].strip()) + 1 if match else 0


def heading_title(line: str) -> str | None:
    """The title of a `#` heading, or None for any other line."""
    match = _HEADING.match(line)
    if not match:
        return None
    title = (match[1] or "").strip()
    bare = title.rstrip("#")
    return bare.strip() if bare.endswith((" ", "\t")) or not bare else title
