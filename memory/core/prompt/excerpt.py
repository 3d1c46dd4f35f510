"""Some of a memory's lines as a text of their own, in which each has the parents that it has in the file."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from itertools import chain, zip_longest

from memory.core.caches import by_text
from memory.core.markdown.blocks import LineKind
from memory.core.markdown.outline import ROOT, Outline
from memory.core.markdown.pin_marker import PIN, is_pinned
from memory.core.recall.facts import Fact, facts_of
from memory.core.text import join_lines

Row = tuple[int | None, str]  # a line's index in the file, or None for one of ours, and its text

_MOST_ROUNDS = 20


@by_text
def facts_by_line(shape: Outline) -> dict[int, Fact]:
    return {line: fact for fact in facts_of(shape) for line in fact.lines}


def pins_of(shape: Outline) -> list[Fact]:
    """In file order."""
    pinned = [index for index, line in enumerate(shape.lines) if PIN in line and is_pinned(line)]
    return list(dict.fromkeys(facts_by_line(shape)[index] for index in pinned))


def rows_of(shape: Outline, shown: Iterable[int]) -> list[Row]:
    """Where lines are left out, an open fence is closed, and what would run together is kept apart."""
    order = sorted(shown)
    rows: list[Row] = []
    for index, following in zip_longest(order, order[1:]):
        rows.append((index, shape.lines[index]))
        if following == index + 1:
            continue
        if shape.closers[index]:
            rows.append((None, shape.closers[index]))
        if following is not None and would_run_together(shape.kinds[index], shape, following):
            rows.append((None, ""))
    return rows


def text_of(rows: Iterable[Row]) -> str:
    return join_lines(text for _, text in rows)


def completed(shape: Outline, shown: Collection[int]) -> set[int]:
    """`shown`, which has its parents already, plus the lines that keep each line under the right parent.

    For example, an item would join the list under "Never:" if the paragraph between them were left out.
    """
    lines = set(shown)
    for _ in range(_MOST_ROUNDS):
        wrong = misplaced(shape, rows_of(shape, lines))
        partings = {_parting(shape, lines, parent, index) for parent, index in wrong.items()}
        missing = [facts_by_line(shape)[index] for index in partings if index is not None]
        if not missing:
            return lines
        lines.update(line for fact in missing for line in (*fact.context, *fact.lines))
    return lines.union(range(max(lines)))


def in_two_parts(shape: Outline, standing: Set[int], wanted: Iterable[int]) -> tuple[set[int], set[int]]:
    """All the lines to deliver, and those of the recalled part, which repeats the parents that it needs."""
    lines = {*standing, *wanted}
    while True:
        lines = completed(shape, lines)
        recalled = with_parents(shape, lines - standing) if standing else lines
        if recalled <= lines:
            return lines, recalled
        lines |= recalled


def with_parents(shape: Outline, shown: Iterable[int]) -> set[int]:
    """`shown` with all that it needs to be read alone. A blank line stays only after a line that is shown."""
    facts = facts_by_line(shape)
    lines: set[int] = set()
    for index in sorted(shown):
        if index in facts:
            lines.update((*facts[index].context, index))
        elif index - 1 in lines:
            lines.add(index)
    return completed(shape, lines)


def rows_with_excerpts(
    shape: Outline, shown: Set[int], excerpts: Mapping[tuple[int, ...], str]
) -> list[Row] | None:
    """`excerpts` has the text that replaces each fact's lines. None if a line would lose its parent by it."""
    rows = rows_of(shape, shown)
    if not excerpts:
        return rows
    replaced = {line for lines in excerpts for line in lines}
    if any(shape.parents[index] in replaced for index in shown - replaced):
        return None
    texts = {lines[0]: text for lines, text in excerpts.items()}
    rows = [
        (index, text if index is None else texts.get(index, text))
        for index, text in rows
        if index in texts or index not in replaced
    ]
    return None if misplaced(shape, rows) else rows


def misplaced(shape: Outline, rows: Sequence[Row]) -> dict[int | None, int]:
    """Read the rows as a model would. For each line that is wrongly a parent, the first line under it."""
    read = Outline(text_of(rows))
    wrong: dict[int | None, int] = {}
    for place in read.written:
        if (index := rows[place][0]) is not None:
            parent = ROOT if read.parents[place] == ROOT else rows[read.parents[place]][0]
            if parent != shape.parents[index]:
                wrong.setdefault(parent, index)
    return wrong


def _parting(shape: Outline, shown: set[int], false_parent: int | None, index: int) -> int | None:
    """A line that is left out, and that in the file keeps a line from standing under its false parent."""
    end = index if false_parent is None or false_parent == ROOT else shape.end_of(false_parent)
    likeliest_first = chain(range(end, index), reversed(range(index)))
    return next((each for each in likeliest_first if each not in shown and shape.lines[each].strip()), None)


def would_run_together(above: LineKind, shape: Outline, line: int) -> bool:
    """Whether two lines need a blank line between them, as a paragraph does after a list or a table."""
    kinds = shape.kinds
    if kinds[line] is LineKind.ROW or above in (LineKind.HEADING, LineKind.BLANK):
        return False
    if kinds[line] is LineKind.HEADING:
        return not shape.lines[line].lstrip().startswith("#")
    return not (above is kinds[line] is LineKind.ITEM)
