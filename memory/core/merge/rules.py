"""The rules of the merge: which lines survive, what each says, and which parent it has."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from memory.core.markdown.blocks import LineKind
from memory.core.markdown.outline import ROOT, Outline
from memory.core.markdown.pin_marker import is_pinned
from memory.core.merge.clashes import Clash
from memory.core.merge.line_match import Matching, match
from memory.core.merge.placement import as_written
from memory.core.merge.tree import AddedIds, Tree

_T = TypeVar("_T")
_CODE = (LineKind.OPENER, LineKind.VERBATIM)


@dataclass(slots=True)
class Node:
    """A line of the result."""

    source: Tree  # the text whose indentation it takes
    text: str
    clash: Clash | None = None
    covers_children: bool = False  # whether the clash includes the line's descendants


Plan = dict[int, dict[int, Node]]  # the nodes under each parent, in no order


def changed_one(base: _T, mine: _T, theirs: _T) -> _T:
    """The value that differs from the base. If both do, theirs."""
    return mine if theirs == base else theirs


def _doubtful_pairs(side: Matching, other: Matching, rivals: set[int]) -> dict[int, int]:
    """Extra pairs for lines that seem removed but may have been rewritten, where that affects the merge.

    A removed parent is kept if the other side adds lines under it. If it was really moved and reworded, like
    a task that is ticked and filed under Done, it would then appear twice.
    """
    removed_parents = [i for i, j in other.pairs.items() if j in other.new.children and i not in side.pairs]
    kept = set(other.pairs.values()) if removed_parents else set()
    needed = sorted(i for i in removed_parents if not kept.issuperset(other.new.children[other.pairs[i]]))
    replaced = {line: side.replaced[line] for line in rivals}
    successors = side.possible_successors(needed)
    taken = set(replaced.values())
    return replaced | {i: j for i, j in successors.items() if j not in taken}


class Planner:
    def __init__(self, base: Outline, mine: Outline, theirs: Outline) -> None:
        my_matching = match(base, mine)
        their_matching = match(base, theirs)
        # If both sides replaced one line of prose, those are rival edits, however unlike it they are.
        rivals = my_matching.replaced.keys() & their_matching.replaced.keys()
        added = AddedIds(base)
        self.base = Tree.of_base(base)
        self.theirs, self.mine = (
            added.tree(each.new, each.pairs | _doubtful_pairs(each, other, rivals))
            for each, other in ((their_matching, my_matching), (my_matching, their_matching))
        )
        self._matchings = {self.mine: my_matching, self.theirs: their_matching}
        self._nodes: dict[int, Node] = {}
        self._parents: dict[int, int] = {}
        self._contested: set[int] = set()  # these lines become clashes, each with its descendants

    def plan(self, misplaced: Iterable[int] = ()) -> Plan:
        """Make the plan. Lines that an earlier plan `misplaced` become clashes, with their descendants."""
        self._nodes.clear()
        self._parents.clear()
        for line in misplaced:
            self._contest(line)
        for line in self.base.indexes:
            self._settle(line)
        self._take_additions()
        self._contest_rewrapped()
        self._contest_cycles()
        self._keep_parents()
        plan: Plan = defaultdict(dict)
        for line, node in self._nodes.items():
            if line not in self._contested:
                plan[self._parents[line]][line] = node
        for line in self._contested:
            self._offer_both(line, plan)
        return plan

    def _settle(self, line: int) -> None:
        in_mine, in_theirs = line in self.mine.indexes, line in self.theirs.indexes
        if in_mine and in_theirs:
            self._settle_kept(line)
        elif in_mine or in_theirs:
            keeper = self.mine if in_mine else self.theirs
            perhaps_new = self._moved(keeper, line) and not self._is_sure(keeper, line)
            if self._edited(keeper, line) or perhaps_new:
                self._contest(line)

    def _settle_kept(self, line: int) -> None:
        base, mine, theirs = self.base, self.mine, self.theirs
        same_parent = mine.parents[line] == theirs.parents[line]
        if same_parent and (text := mine.text(line)) == theirs.text(line):
            self._nodes[line] = Node(theirs, text)
            self._parents[line] = theirs.parents[line]
        elif self._cannot_follow(line, mine, theirs) or self._cannot_follow(line, theirs, mine):
            self._contest(line)
        else:
            self._parents[line] = changed_one(base.parents[line], mine.parents[line], theirs.parents[line])
            if same_parent:
                source = mine if theirs.nesting(line) == base.nesting(line) else theirs
            else:
                source = mine if self._moved(mine, line) else theirs
            self._nodes[line] = self._merged_line(line, source)

    def _cannot_follow(self, line: int, side: Tree, other: Tree) -> bool:
        """Whether `side` moved or reworded a line so that the other side's change to it no longer fits."""
        moved = self._moved(side, line) and side.parents[line] != other.parents[line]
        reworded = self._edited(side, line) and side.content(line) != other.content(line)
        if moved and self._moved(other, line):
            return True
        if moved and self._edited(other, line) and side.content(line) != other.content(line):
            return True
        return (moved or reworded) and self._changed_below(other, line) and not self._is_sure(side, line)

    def _merged_line(self, line: int, source: Tree) -> Node:
        base, mine, theirs = self.base, self.mine, self.theirs
        contents = base.content(line), mine.content(line), theirs.content(line)
        texts = base.text(line), mine.text(line), theirs.text(line)
        if len(set(contents)) == 3:
            return Node(source, texts[1], Clash((texts[0],), (texts[1],), (texts[2],)))
        if texts[0] in texts[1:]:
            return Node(source, changed_one(*texts))
        marker = changed_one(*(tree.shape.marker(tree.indexes[line]) for tree in (base, mine, theirs)))
        trailing = changed_one(*(text[len(text.rstrip()) :] for text in texts))
        return Node(source, " " * source.indent(line) + marker + changed_one(*contents) + trailing)

    def _take_additions(self) -> None:
        for side in (self.theirs, self.mine):
            for line in side.indexes.keys() - self.base.indexes.keys():
                if line not in self._nodes or is_pinned(side.text(line)):
                    self._nodes[line] = Node(side, side.text(line))
                    self._parents[line] = side.parents[line]

    def _contest_rewrapped(self) -> None:
        """Make a clash of a wrapped item if one side added or removed lines and the other side edited it."""
        trees = self.base, self.mine, self.theirs
        for line in {tree.ids[index] for tree in trees for index in tree.shape.tails}:
            if line in self.base:
                versions = [[line, *tree.tails(line)] if line in tree else [] for tree in trees]
                said = {tuple(map(tree.content, lines)) for tree, lines in zip(trees, versions, strict=True)}
                if len(said) == 3 and versions[1] != versions[2]:
                    self._contest(line)

    def _contest_cycles(self) -> None:
        """Make a clash where the two sides' moves would put two lines under each other."""
        rooted = {ROOT}
        for start in self.base.shape.children:
            path: dict[int, None] = {}
            line = start
            while line not in rooted and line not in self._contested and line not in path:
                path[line] = None
                line = self._parent_of(line)
            if line in path:
                self._contest(line)
            rooted.update(path)

    def _parent_of(self, line: int) -> int:
        if line in self._parents:
            return self._parents[line]
        keeper = self._keeper(line)
        return keeper.parents[line] if keeper else ROOT

    def _keep_parents(self) -> None:
        """Keep a parent that one side removed, if the other side wrote lines under it."""
        for line, node in list(self._nodes.items()):
            if self._parents[line] not in self._nodes and line not in self._contested and not node.clash:
                self._revive(self._parents[line], as_clash=False)
        undecided = [self._parents[line] for line, node in self._nodes.items() if node.clash]
        for line in self._contested:
            undecided += [side.parents[line] for side in (self.mine, self.theirs) if line in side]
        for parent in undecided:
            self._revive(parent, as_clash=True)

    def _revive(self, line: int, *, as_clash: bool) -> None:
        while line not in self._nodes and line not in self._contested and (keeper := self._keeper(line)):
            if keeper.kind(line) in _CODE:  # part of a code block would make no sense
                self._contest(line)
                as_clash = True
            for each in (line, *keeper.tails(line)):
                text = keeper.text(each)
                clash = self._one_sided(each, keeper, (text,)) if as_clash else None
                self._nodes[each] = Node(keeper, text, clash)
                self._parents[each] = keeper.parents[each]
            line = keeper.parents[line]

    def _contest(self, line: int) -> None:
        """Mark a line as a clash. Its descendants are marked too, in case a side has moved one out."""
        waiting = [line]
        while waiting:
            if (line := waiting.pop()) not in self._contested:
                self._contested.add(line)
                waiting += self.mine.children(line) + self.theirs.children(line)

    def _offer_both(self, line: int, plan: Plan) -> None:
        mine, theirs = self.mine, self.theirs
        sides = [
            side for side in (mine, theirs) if line in side and side.parents[line] not in self._contested
        ]
        if len(sides) == 2 and mine.parents[line] == theirs.parents[line]:
            was = tuple(self.base.shape.lines[i] for i in self.base.block(line)) if line in self.base else ()
            clash = Clash(was, self._block(mine, line), self._block(theirs, line))
            plan[mine.parents[line]][line] = Node(mine, mine.text(line), clash, covers_children=True)
            return
        for side in sides:
            clash = self._one_sided(line, side, self._block(side, line))
            plan[side.parents[line]][line] = Node(side, side.text(line), clash, covers_children=True)

    def _block(self, side: Tree, line: int) -> tuple[str, ...]:
        return as_written(side, side.block(line), (side,))

    def _one_sided(self, line: int, side: Tree, lines: tuple[str, ...]) -> Clash:
        was = (self.base.text(line),) if line in self.base else ()
        return Clash(was, lines, ()) if side is self.mine else Clash(was, (), lines)

    def _keeper(self, line: int) -> Tree | None:
        return next((side for side in (self.mine, self.theirs) if line in side), None)

    def _moved(self, side: Tree, line: int) -> bool:
        return side.parents[line] != self.base.parents[line]

    def _edited(self, side: Tree, line: int) -> bool:
        return side.content(line) != self.base.content(line)

    def _is_sure(self, side: Tree, line: int) -> bool:
        matching = self._matchings[side]
        return line in matching.pairs and matching.is_sure(line)

    def _changed_below(self, side: Tree, line: int) -> bool:
        if line not in self.base.shape.children and side.indexes[line] not in side.shape.children:
            return False
        before = {each: self.base.content(each) for each in self.base.descendants(line)}
        return before != {each: side.content(each) for each in side.descendants(line)}
