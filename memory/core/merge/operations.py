"""The operations of a tidy-up, and how they are applied to a text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from memory.core.markdown.blocks import PROSE, LineKind
from memory.core.markdown.layout import MARKDOWN, Layout
from memory.core.markdown.lines import is_fact
from memory.core.markdown.outline import ROOT, Outline, outline
from memory.core.markdown.pin_marker import PIN, is_pinned
from memory.core.merge.line_match import match
from memory.core.merge.placement import Misplaced
from memory.core.merge.render import Renderer
from memory.core.merge.rules import Node, Plan
from memory.core.merge.tree import Tree
from memory.core.text import join_lines

_ADVICE = "Leave that row out, or make the change in the editor."


class OperationKind(StrEnum):
    MERGE = "merge"  # `text` replaces the first of several lines, and the others are removed
    REPLACE = "replace"  # the same, for one line or more
    RETIRE = "retire"  # the lines are removed
    MOVE = "move"  # the lines move to the top of the section `under`, or else of their own parent


@dataclass(frozen=True)
class Operation:
    """One row of a tidy-up. Lines are numbered from 1, and a number covers all of a wrapped item."""

    kind: OperationKind
    lines: tuple[int, ...]
    reason: str
    text: str = ""  # one line, without its bullet
    under: int | None = None  # a heading
    relies_on: tuple[int, ...] = ()  # lines that must stay as they are, such as the original of a copy

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "Operation":
        kind = OperationKind(stored["kind"])
        lines, relies_on = tuple(stored["lines"]), tuple(stored["relies_on"])
        return cls(kind, lines, stored["message"], stored["text"], stored["under"], relies_on)

    def dump(self) -> dict[str, object]:
        """The operation as JSON. The keys `message` and `text` are used because a purge searches those."""
        return {
            "kind": self.kind.value,
            "lines": list(self.lines),
            "message": self.reason,
            "text": self.text,
            "under": self.under,
            "relies_on": list(self.relies_on),
        }

    @property
    def rewords(self) -> bool:
        return self.kind in (OperationKind.MERGE, OperationKind.REPLACE)

    @property
    def needed(self) -> tuple[int, ...]:
        """The lines that the operation depends on but does not change."""
        return self.relies_on if self.under is None else (*self.relies_on, self.under)


def touched(text: str, operation: Operation, layout: Layout = MARKDOWN) -> list[int]:
    """The numbers of all the lines that an operation removes, rewords or moves."""
    shape = outline(layout.outlined(text))
    return [index + 1 for index in sorted(_touched(shape, operation))]


def is_sound(text: str, operation: Operation, layout: Layout = MARKDOWN) -> bool:
    """The quick checks of `usable`: the operation touches no pin, and leaves no line without its parent."""
    return _is_sound(outline(layout.outlined(text)), operation)


def usable(text: str, operations: Iterable[Operation], layout: Layout = MARKDOWN) -> list[Operation]:
    """The operations that can be applied, in their order. Of two that concern one line, the first is kept.

    None of them touches a pin, or leaves a line without the line that it stands under.
    """
    shape = outline(layout.outlined(text))
    changed: set[int] = set()
    needed: set[int] = set()
    sound = []
    for operation in operations:
        if not _is_sound(shape, operation):
            continue
        changes = _touched(shape, operation)
        needs = {index for number in operation.needed for index in shape.whole(number - 1)}
        if not (changes & needs or changes & changed or changes & needed or needs & changed):
            sound.append(operation)
            changed |= changes
            needed |= needs
    return _placeable(text, [], sound, layout)


def applied(text: str, operations: Sequence[Operation], layout: Layout = MARKDOWN) -> str:
    """Apply some or all of the operations that `usable` returned for `text`. Raises `Misplaced`."""
    if not operations:
        return text
    shape = outline(layout.outlined(text))
    if not all(_is_sound(shape, operation) for operation in operations):
        raise Misplaced("This would change a pinned line, or leave a line without its parent.")
    tree = _reworded(text, [operation for operation in operations if operation.rewords], layout)
    parents = dict(tree.parents)
    moved: list[int] = []
    for operation in operations:
        heads = [shape.whole(number - 1)[0] for number in operation.lines]
        if operation.kind is OperationKind.MOVE:
            moved += heads
            if operation.under is not None:
                parents |= dict.fromkeys(heads, operation.under - 1)
        else:
            for line in _touched(shape, operation).difference(heads[:1] if operation.rewords else ()):
                parents.pop(line, None)

    plan: Plan = defaultdict(dict)
    for line, parent in parents.items():
        plan[parent][line] = Node(tree, tree.text(line))
    lines = Renderer(tree, tree, tree, plan, first=moved).checked_lines(_ADVICE)
    result = layout.tidied(join_lines(layout.written(lines)))
    return result if text.endswith("\n") else result.removesuffix("\n")


def carried_over(
    operations: Sequence[Operation], base: str, now: str, layout: Layout = MARKDOWN
) -> dict[int, Operation]:
    """The operations on `base` that still apply to `now`, renumbered and keyed by their index.

    An operation still applies if every line that it names is unchanged and under the same parents.
    """
    old, new = outline(layout.outlined(base)), outline(layout.outlined(now))
    pairs = match(old, new).pairs
    numbers = {
        index + 1: place + 1
        for index, place in pairs.items()
        if [old.fact_keys[each] for each in old.whole(index)]
        == [new.fact_keys[each] for each in new.whole(place)]
    }
    renumbered = {
        at: replace(
            operation,
            lines=tuple(numbers[number] for number in operation.lines),
            under=None if operation.under is None else numbers[operation.under],
            relies_on=tuple(numbers[number] for number in operation.relies_on),
        )
        for at, operation in enumerate(operations)
        if all(number in numbers for number in (*operation.lines, *operation.needed))
    }
    holding = set(usable(now, renumbered.values(), layout))
    return {at: operation for at, operation in renumbered.items() if operation in holding}


def _touched(shape: Outline, operation: Operation) -> set[int]:
    indexes = {index for number in operation.lines for index in shape.whole(number - 1)}
    if operation.kind is OperationKind.MOVE:  # a line moves with its descendants
        indexes = {each for index in indexes for each in range(index, shape.end_of(index))}
    return {index for index in indexes if index in shape.fact_keys}


def _is_sound(shape: Outline, operation: Operation) -> bool:
    named = (*operation.lines, *operation.needed)
    if not operation.lines or any(number - 1 not in shape.fact_keys for number in named):
        return False
    indexes = _touched(shape, operation)
    if any(is_pinned(shape.lines[index]) for index in indexes):
        return False
    heads = [shape.whole(number - 1)[0] for number in operation.lines]

    if operation.kind is OperationKind.MOVE:
        if any(shape.parents[head] in indexes for head in heads):
            return False
        if operation.under is None:
            return all(shape.kinds[head] in (*PROSE, LineKind.HEADING) for head in heads)
        # A line under an item or a label would lose its subject elsewhere.
        stand_alone = all(
            shape.parents[head] == ROOT or shape.parents[head] in shape.levels for head in heads
        )
        are_prose = all(shape.kinds[head] in PROSE for head in heads)
        return operation.under - 1 in shape.levels and stand_alone and are_prose

    for index in indexes:
        is_part_of_code = shape.kinds[index] is LineKind.VERBATIM and shape.parents[index] not in indexes
        if is_part_of_code or not indexes.issuperset(shape.children.get(index, ())):
            return False
    if operation.kind is OperationKind.RETIRE:
        return True
    text = operation.text
    is_one_fact = is_fact(text) and len(text.splitlines()) == 1 and text == text.strip()
    has_no_marker = PIN not in text and text.rfind("<!--") <= text.rfind("-->")
    are_prose = all(shape.kinds[head] in PROSE for head in heads)
    return is_one_fact and has_no_marker and are_prose and shape.parents[heads[0]] not in indexes


def _reworded(text: str, operations: list[Operation], layout: Layout) -> Tree:
    """The text with its new wordings, in which each line keeps its old index as its id."""
    written, shape = outline(text), outline(layout.outlined(text))
    lines = dict(enumerate(written.lines))
    for operation in operations:
        head, *wrapped = shape.whole(operation.lines[0] - 1)
        bullet = lines[head][: len(lines[head].rstrip()) - len(written.contents[head])]
        lines[head] = bullet + operation.text
        for index in wrapped:
            del lines[index]
    new = outline(layout.outlined(join_lines(list(lines.values()))))
    ids = dict(enumerate(lines))
    tree = Tree(new, {index: ids[index] for index in new.written})
    for line, parent in tree.parents.items():
        is_in_place = parent == shape.parents[line] and tree.kind(line) is shape.kinds[line]
        if not is_in_place:
            raise Misplaced(f"The new wording would change the meaning of line {line + 1}. {_ADVICE}")
    return tree


def _placeable(text: str, kept: list[Operation], rest: list[Operation], layout: Layout) -> list[Operation]:
    """`kept`, plus the operations in `rest` that can be laid out. Bisection finds the few that cannot."""
    try:
        applied(text, [*kept, *rest], layout)
    except Misplaced:
        if len(rest) == 1:
            return kept
        half = len(rest) // 2
        return _placeable(text, _placeable(text, kept, rest[:half], layout), rest[half:], layout)
    return [*kept, *rest]
