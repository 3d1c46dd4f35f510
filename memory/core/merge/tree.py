"""The texts of a merge as trees, in which a line has the same id in every text.

A line of the base uses its index there as its id. Added lines get higher ids.
"""

from collections import Counter
from functools import cached_property
from itertools import pairwise

from memory.core.markdown.blocks import LineKind
from memory.core.markdown.lines import has_words
from memory.core.markdown.outline import ROOT, Outline

_FACT_KINDS = (LineKind.TEXT, LineKind.ITEM, LineKind.HEADING, LineKind.ROW)


class Tree:
    """One text of a merge. Its methods take and return line ids, not indexes."""

    def __init__(self, shape: Outline, ids: dict[int, int]) -> None:
        self.shape = shape
        self.ids = {ROOT: ROOT, **ids}  # by index
        self.indexes = {line: index for index, line in ids.items()}
        self.parents = {line: self.ids[shape.parents[index]] for index, line in ids.items()}

    @classmethod
    def of_base(cls, shape: Outline) -> "Tree":
        return cls(shape, {index: index for index in shape.written})

    def __contains__(self, line: int) -> bool:
        return line in self.indexes

    def text(self, line: int) -> str:
        return self.shape.lines[self.indexes[line]]

    def content(self, line: int) -> str:
        return self.shape.contents[self.indexes[line]]

    def kind(self, line: int) -> LineKind:
        return self.shape.kinds[self.indexes[line]]

    def indent(self, line: int) -> int:
        return self.shape.indents[self.indexes[line]]

    def margin(self, line: int) -> int:
        """The indentation that the lines under this one start from."""
        return 0 if line == ROOT or self.indexes[line] in self.shape.levels else self.indent(line)

    def nesting(self, line: int) -> int:
        return self.indent(line) - self.margin(self.parents[line])

    def children(self, line: int) -> list[int]:
        index = ROOT if line == ROOT else self.indexes.get(line)
        return [] if index is None else [self.ids[child] for child in self.shape.children.get(index, ())]

    def block(self, line: int) -> range:
        """The indexes of a line and everything under it."""
        return range(self.indexes[line], self.shape.end_of(self.indexes[line]))

    def tails(self, line: int) -> list[int]:
        return [self.ids[index] for index in self.shape.tails.get(self.indexes[line], ())]

    def descendants(self, line: int) -> list[int]:
        return [self.ids[index] for index in self.block(line)[1:] if index in self.ids]

    @cached_property
    def previous(self) -> dict[int, int]:
        """The line before each, not counting blank ones. The first has ROOT."""
        order = [ROOT, *(self.ids[index] for index in self.shape.written)]
        return {line: before for before, line in pairwise(order)}

    @cached_property
    def gaps(self) -> dict[int, tuple[str, ...]]:
        """The blank lines above each line that has some."""
        lines = self.shape.lines
        written = self.shape.written
        if len(written) == len(lines):
            return {}
        spaced = ((before, index) for before, index in pairwise([-1, *written]) if index > before + 1)
        return {self.ids[index]: tuple(lines[before + 1 : index]) for before, index in spaced}

    @property
    def trailing_gap(self) -> tuple[str, ...]:
        written = self.shape.written
        return tuple(self.shape.lines[written[-1] + 1 if written else 0 :])


class AddedIds:
    """Gives ids to added lines. The same line added by both sides under one parent gets a single id."""

    def __init__(self, base: Outline) -> None:
        self._first = len(base.lines)
        self._known: dict[tuple[object, int], int] = {}

    def tree(self, shape: Outline, pairs: dict[int, int]) -> Tree:
        ids = {ROOT: ROOT} | {index: line for line, index in pairs.items()}
        if len(ids) <= len(shape.written):
            self._name_the_rest(shape, ids)
        del ids[ROOT]
        return Tree(shape, ids)

    def _name_the_rest(self, shape: Outline, ids: dict[int, int]) -> None:
        occurrences: Counter[object] = Counter()
        last_kept: dict[int, int] = {}  # by parent
        for index in shape.written:
            parent = ids[shape.parents[index]]
            if index in ids:
                last_kept[parent] = ids[index]
                continue
            key: object = (parent, shape.wordings[index])
            if shape.kinds[index] not in _FACT_KINDS or not has_words(shape.lines[index]):
                # A fence or a brace means nothing by itself, so its place and descendants must match too.
                key = (parent, last_kept.get(parent), *shape.wordings[index : shape.end_of(index)])
            occurrences[key] += 1
            ids[index] = self._known.setdefault((key, occurrences[key]), self._first + len(self._known))
