"""The check that ends every merge, undo, revert and rearrangement: each line is where it was meant to be.

The result is parsed again. Every line must stand under its planned parent, and no fact may be split.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from memory.core.errors import InvalidInput
from memory.core.markdown.blocks import PROSE, LineKind, indent_of
from memory.core.markdown.outline import ROOT, Outline, outline
from memory.core.markdown.tables import shifts_columns
from memory.core.merge.tree import Tree
from memory.core.messages import quoted
from memory.core.text import join_lines

_REPAIRS = 3
_LATER_NUMBER = re.compile(r"\s*(?!1[.)])\d+[.)]")


class Placed(str):
    """A line of a result, with the parents that it may have. Plain strings in a result are not checked."""

    __slots__ = ("id", "parents", "sides")
    id: int
    parents: tuple[int, ...]  # it may stand under any of these
    sides: tuple[Tree, ...]  # the texts that the result is made from


class Misplaced(InvalidInput):
    """The lines cannot be laid out so that each keeps its meaning."""


def placed(text: str, line: int, parents: tuple[int, ...], sides: tuple[Tree, ...]) -> Placed:
    result = Placed(text)
    result.id = line
    result.parents = parents
    result.sides = sides
    return result


def as_written(side: Tree, indexes: Iterable[int], sides: tuple[Tree, ...]) -> tuple[str, ...]:
    """Mark some lines of one side as having to keep the parents that they have on that side."""
    lines, ids = side.shape.lines, side.ids
    return tuple(
        placed(lines[index], ids[index], (side.parents[ids[index]],), sides) if index in ids else lines[index]
        for index in indexes
    )


def checked(lines: Sequence[str], advice: str) -> list[str]:
    """The lines, laid out. If one is misplaced, this raises `Misplaced`, which ends with `advice`."""
    lines, wrong = laid_out(lines)
    if wrong:
        raise Misplaced(
            f"{quoted(wrong[0].strip())} would end up under another line, or apart from the lines that it "
            f"belongs with, so nothing was changed. {advice}"
        )
    return lines


def laid_out(lines: Sequence[str]) -> tuple[list[str], list[Placed]]:
    """Add the blank lines and indentation that the lines need. Also returns those still misplaced."""
    lines = list(lines)
    wrong = dict(_misplaced(lines))
    for _ in range(_REPAIRS):
        if not wrong or (repaired := _repaired(lines, wrong)) == lines:
            break
        lines = repaired
        wrong = dict(_misplaced(lines))
    return lines, list(wrong.values())


def _misplaced(lines: list[str]) -> Iterator[tuple[int, Placed]]:
    known = {index: line for index, line in enumerate(lines) if isinstance(line, Placed)}
    if not known:
        return
    result = outline(join_lines(lines))
    ids = {ROOT: ROOT} | {index: line.id for index, line in known.items()}
    parents = result.parents
    for index, line in known.items():
        if parents[index] not in ids:
            continue
        if ids[parents[index]] not in line.parents:
            yield index, line
            continue
        for side in line.sides:
            if line.id in side.indexes and _reads_the_same(result, ids, index, side):
                break
        else:
            yield index, line


def _reads_the_same(result: Outline, ids: dict[int, int], index: int, side: Tree) -> bool:
    """Whether a line of the result is the same part of the same fact as in `side`."""
    shape = side.shape
    there = side.indexes[ids[index]]
    if (index in result.levels) != (there in shape.levels):
        return False
    if (index in result.heads) != (there in shape.heads):
        return False
    if _runs_on(result, index) and not _runs_on(shape, there):
        return False
    if index in result.tails or there in shape.tails:
        return [ids.get(each) for each in result.tails.get(index, ())] == side.tails(ids[index])
    if result.kinds[index] in (LineKind.ROW, LineKind.UNDERLINE):
        header = result.parents[index]
        if result.kinds[header] is LineKind.TABLE:
            its_own = shape.lines[shape.parents[there]]
            return not shifts_columns(its_own, result.lines[header])
    return True


def _runs_on(shape: Outline, index: int) -> bool:
    """Whether a list starts below text with a number other than 1, which CommonMark reads as more text."""
    if not index or not _LATER_NUMBER.match(shape.lines[index]):
        return False
    parent = shape.parents[index]
    is_first = parent == index - 1 or (
        shape.kinds[index - 1] is LineKind.TEXT and parent == shape.parents[index - 1]
    )
    return is_first and shape.kinds[index - 1] in PROSE


def _repaired(lines: list[str], wrong: dict[int, Placed]) -> list[str]:
    """Separate each misplaced line from the line above, which has made it a row, a child or an underline."""
    result = outline(join_lines(lines))
    # A blank line above each row would break a misplaced table. Between list items it does no harm.
    wrong_ids = {line.id for index, line in wrong.items() if result.kinds[index] is not LineKind.ITEM}
    repaired: list[str] = []
    shifts: dict[int, int] = {}  # how many columns each line moves left, with its descendants
    for index, line in enumerate(lines):
        if isinstance(line, Placed):
            shift = shifts.get(line.parents[0], 0)
            if index in wrong and wrong_ids.isdisjoint(line.parents):
                joined = result.parents[index]
                is_stray = joined != ROOT and getattr(lines[joined], "id", None) not in line.parents
                if is_stray and result.kinds[joined] is LineKind.ITEM and not _needs_its_indent(line):
                    shift = indent_of(line)
                elif lines[index - 1].strip() and (
                    is_stray or index in result.heads or _runs_on(result, index)
                ):
                    repaired.append("")
            if shift:
                shifts[line.id] = shift
                line = placed(indented(line, indent_of(line) - shift), line.id, line.parents, line.sides)
        repaired.append(line)
    return repaired


def indented(text: str, columns: int) -> str:
    return text if indent_of(text) == columns else " " * columns + text.lstrip(" \t")


def _needs_its_indent(line: Placed) -> bool:
    side = next(side for side in line.sides if line.id in side)
    parent = side.parents[line.id]
    is_under_an_item = parent != ROOT and side.kind(parent) is LineKind.ITEM
    return is_under_an_item or side.kind(line.id) is LineKind.VERBATIM
