"""Turning a plan into lines: the order of siblings, their indentation, and the blank lines between them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from memory.core.markdown.blocks import LineKind, indent_of
from memory.core.markdown.outline import ROOT, bullet_width, heading_title
from memory.core.merge.align import in_order
from memory.core.merge.clashes import Clash
from memory.core.merge.placement import Placed, checked, indented, placed
from memory.core.merge.rules import Node, Plan, changed_one
from memory.core.merge.tree import Tree

# Under one parent, these come first and in this order. Then comes the text, and last the subheadings.
_RANKS = {LineKind.UNDERLINE: 0, LineKind.VERBATIM: 1, LineKind.CLOSER: 2}
_TEXT_RANK = 3
_NESTED = (LineKind.ITEM, LineKind.VERBATIM)  # these nest by their indentation
_LAST_RANK = 10
_DEEPEST_HEADING = 6
_ONE_BLANK = ("",)

_Step = tuple[int, int, Node, str]  # a line's id, its parent's, its node, and its text in the result


class Renderer:
    """Lays out a plan. Where both sides put lines in one place, theirs come first.

    With `undoing`, mine are restored lines, and come first because theirs were written later. The lines in
    `first` go before their siblings, in that order.
    """

    def __init__(
        self,
        base: Tree,
        mine: Tree,
        theirs: Tree,
        plan: Plan,
        *,
        undoing: bool = False,
        first: Sequence[int] = (),
    ) -> None:
        self._base = base
        self._mine = mine
        self._theirs = theirs
        self._plan = plan
        self._undoing = undoing
        self._first = {line: at for at, line in enumerate(first)}

    def render(self) -> list[str | Clash]:
        """The lines and clashes of the result. Each line has its parent, so that `placement` can check it."""
        sides = self._theirs, self._mine
        spaced = self._mine.gaps.keys() | self._theirs.gaps.keys() | self._first_lines
        parts: list[str | Clash] = []
        above = None
        for step in self._walk():
            line, parent, node, text = step
            gap = self._gap(step, above) if line in spaced or self._first else ()
            above = step
            if (clash := node.clash) is None:
                parts += gap
                parts.append(placed(text, line, (parent,), sides))
                continue
            mine, theirs = (self._offered(step, lines) for lines in (clash.mine, clash.theirs))
            if mine and theirs:
                parts += [*gap, replace(clash, mine=mine, theirs=theirs)]
            else:  # the blank lines are kept only if these lines are
                parts.append(replace(clash, mine=mine and gap + mine, theirs=theirs and gap + theirs))
        parts += changed_one(self._base.trailing_gap, self._mine.trailing_gap, self._theirs.trailing_gap)
        return parts

    def checked_lines(self, advice: str) -> list[str]:
        """Render a plan that has no clashes. Raises `Misplaced`, whose message ends with `advice`."""
        return checked([part for part in self.render() if isinstance(part, str)], advice)

    def _offered(self, step: _Step, lines: tuple[str, ...]) -> tuple[str, ...]:
        """One side of a clash, indented for the place that it has in the result."""
        line, parent, node, text = step
        if not lines:
            return ()
        if not node.covers_children:
            return (placed(indented(lines[0], indent_of(text)), line, (parent,), (self._theirs, self._mine)),)
        shift = indent_of(text) - indent_of(lines[0])
        return tuple(
            placed(indented(each, max(0, indent_of(each) + shift)), each.id, each.parents, each.sides)
            if isinstance(each, Placed)
            else each
            for each in lines
        )

    def _walk(self) -> Iterator[_Step]:
        waiting = self._children(ROOT, None, "")[::-1]
        while waiting:
            line, _, node, text = step = waiting.pop()
            yield step
            if line in self._plan and not node.covers_children:
                waiting += self._children(line, node.source.kind(line), text)[::-1]

    def _children(self, parent: int, kind: LineKind | None, parent_text: str) -> list[_Step]:
        nodes = self._plan.get(parent, {})
        order = self._order(parent, nodes)
        if self._first:
            order += nodes.keys() - set(order)  # these come from under another parent
            order.sort(key=lambda line: self._first.get(line, len(self._first)))
        if all(node.source.kind(line) is LineKind.ITEM for line, node in nodes.items()):
            texts = {line: node.text for line, node in nodes.items()}
        else:
            level = _hashes(parent_text) if kind is LineKind.HEADING else 0
            texts = {line: _below_level(level, line, node) for line, node in nodes.items()}
            order.sort(key=lambda line: _rank(line, nodes[line].source, texts[line]))
            order = self._clear_of_labels(order, nodes)
        margin = 0 if kind is LineKind.HEADING else indent_of(parent_text)
        if not margin and not any(map(_is_indented, nodes.items())):  # a shortcut for the usual case
            return [(line, parent, nodes[line], texts[line]) for line in order]

        reindented = self._reindented(parent, nodes)
        bullet = bullet_width(parent_text) if kind is LineKind.ITEM else 0
        steps = []
        for line in order:
            node = nodes[line]
            source = node.source
            nesting = source.nesting(line)
            if self._base.parents.get(line) != parent and source.kind(line) in _NESTED:
                nesting = reindented.get((source, nesting), nesting)
            if nesting < bullet and bullet_width(source.text(parent)) <= source.nesting(line):
                nesting = bullet  # the parent is now numbered, and a number is wider than its dash was
            steps.append((line, parent, node, indented(texts[line], max(0, margin + nesting))))
        return steps

    def _clear_of_labels(self, order: list[int], nodes: dict[int, Node]) -> list[int]:
        """Move a line above a sibling label if it would otherwise be parsed as that label's child."""
        settled: list[int] = []
        labels: list[int] = []  # the labels at the end of the order so far
        for line in order:
            source = nodes[line].source
            index = source.indexes[line]
            if source.shape.is_label(index):
                labels.append(line)
                continue
            if labels and not source.shape.follows_label(index, self._last_kind_under(labels[-1])):
                settled += labels
                labels = []
            settled.append(line)
        return settled + labels

    def _last_kind_under(self, label: int) -> LineKind | None:
        """The kind of a label's children. Any child will do, since a label has one list, table or fence."""
        return next((node.source.kind(line) for line, node in self._plan.get(label, {}).items()), None)

    def _reindented(self, parent: int, nodes: dict[int, Node]) -> dict[tuple[Tree, int], int]:
        """Maps a side and an indentation on that side to the indentation in the result.

        If one side has changed how far items or code are indented, the other side's new lines have to follow.
        """
        found = {}
        for line, node in nodes.items():
            other = self._theirs if node.source is self._mine else self._mine
            if line in self._base and other.parents.get(line) == parent and other.kind(line) in _NESTED:
                found[other, other.nesting(line)] = node.source.nesting(line)
        return found

    def _order(self, parent: int, nodes: dict[int, Node]) -> list[int]:
        """The base's order, with each side's moves and additions."""
        base, mine, theirs = (tree.children(parent) for tree in (self._base, self._mine, self._theirs))
        if base in (mine, theirs) and nodes.keys() == set(order := changed_one(base, mine, theirs)):
            return order
        if self._undoing:  # a restored line goes after the line that it used to follow
            kept = set(theirs)
            base = [line for line in base if line in kept]
        position = {line: at for at, line in enumerate(base)}
        their_insertions, their_moves = _insertions(theirs, position)
        my_insertions, my_moves = _insertions(mine, position)
        order = []
        for gap in range(len(base) + 1):
            if gap in my_insertions or gap in their_insertions:
                my_lines = [line for line in my_insertions.get(gap, ()) if line not in their_moves]
                their_lines = their_insertions.get(gap, [])
                replaces_a_line = gap < len(base) and base[gap] not in self._mine
                if self._undoing and not replaces_a_line:
                    order += _interleaved(my_lines, their_lines)
                else:
                    order += _interleaved(their_lines, my_lines)
            if gap < len(base) and base[gap] not in their_moves and base[gap] not in my_moves:
                order.append(base[gap])
        return [line for line in dict.fromkeys(order) if line in nodes]

    def _gap(self, step: _Step, above: _Step | None) -> tuple[str, ...]:
        """The blank lines between two lines. If they are neighbours in one of the texts, its gap is used."""
        line = step[0]
        base, mine, theirs = (
            tree.gaps.get(line, ()) if tree.previous.get(line) == (above[0] if above else ROOT) else None
            for tree in (self._base, self._mine, self._theirs)
        )
        if mine is not None and theirs is not None:
            return mine if theirs == base else theirs
        gap = theirs if mine is None else mine
        is_old_heading = line in self._base and self._base.kind(line) is LineKind.HEADING
        if gap == () and above and is_old_heading and line not in self._base.gaps:
            # One side has put a line above a heading, and the other may have put a blank one there.
            return self._theirs.gaps.get(line) or self._mine.gaps.get(line, ())
        if gap is None:
            gap = self._new_gap(step, above) if above else ()
        return gap

    def _new_gap(self, step: _Step, step_above: _Step) -> tuple[str, ...]:
        """The blank lines between two lines that only the merge has made neighbours."""
        line, parent, node, text = step
        above, _, node_above, text_above = step_above
        kind = node.source.kind(line)
        if kind is LineKind.ITEM and node.source.previous[line] == parent != above:
            return ()  # the item was first in its list, so its gap belonged to the heading
        if own := self._theirs.gaps.get(line) or self._mine.gaps.get(line):
            return own
        ends_a_list = node_above.source.kind(above) is LineKind.ITEM or indent_of(text_above)
        if (
            kind is LineKind.TEXT
            and not indent_of(text)
            and ends_a_list
            and node.source.previous[line] == parent
        ):
            return _ONE_BLANK  # without a blank line, this text would continue the item above
        return _ONE_BLANK if kind is LineKind.HEADING and self._headings_are_spaced else ()

    @cached_property
    def _first_lines(self) -> set[int]:
        """The first line of each side. It may need a blank line above it if it is no longer first."""
        return {side.ids[index] for side in (self._mine, self._theirs) for index in side.shape.written[:1]}

    @cached_property
    def _headings_are_spaced(self) -> bool:
        return any(
            side.kind(line) is LineKind.HEADING for side in (self._mine, self._theirs) for line in side.gaps
        )


def _hashes(text: str) -> int:
    """The level of a `#` heading, or 0 for an underlined one."""
    count = len(text.lstrip()) - len(text.lstrip().lstrip("#"))
    return count if heading_title(text) is not None else 0


def _below_level(level: int, line: int, node: Node) -> str:
    """The line's text, with a subheading demoted if the other side has demoted its parent."""
    own = _hashes(node.text) if node.source.kind(line) is LineKind.HEADING else 0
    if 0 < own <= level < _DEEPEST_HEADING:
        return node.text.replace("#" * own, "#" * (level + 1), 1)
    return node.text


def _rank(line: int, source: Tree, text: str) -> int:
    """The sort key among siblings. A deeper heading goes first, or it would fall under a shallower one."""
    shape = source.shape
    index = source.indexes[line]
    if index in shape.levels:
        return _LAST_RANK - (_hashes(text) or shape.levels[index])
    is_front_matter = index == 0 and shape.kinds[0] is LineKind.OPENER and text.startswith("---")
    if is_front_matter or (index in shape.heads and shape.kinds[index] is LineKind.TEXT):
        return 0
    return _RANKS.get(shape.kinds[index], _TEXT_RANK)


def _insertions(side: list[int], position: dict[int, int]) -> tuple[dict[int, list[int]], set[int]]:
    """The lines that a side puts into each gap of the base's order, and which of those it has moved."""
    stayed = {
        side[at]
        for at, _ in in_order([(at, position[line]) for at, line in enumerate(side) if line in position])
    }
    insertions = defaultdict(list)
    gap = 0
    for line in side:
        if line in stayed:
            gap = position[line] + 1
        else:
            insertions[gap].append(line)
    return insertions, {line for line in side if line in position and line not in stayed}


def _interleaved(first: list[int], second: list[int]) -> list[int]:
    """Merge two lists, keeping the order of each. Lines that both lists have act as anchors."""
    place = {line: at for at, line in enumerate(second)}
    result: list[int] = []
    done = 0
    for line in first:
        if place.get(line, -1) >= done:
            result += second[done : place[line]]
            done = place[line] + 1
        result.append(line)
    return result + second[done:]


def _is_indented(entry: tuple[int, Node]) -> bool:
    line, node = entry
    return node.text.startswith((" ", "\t")) or node.source.indent(line) > 0
