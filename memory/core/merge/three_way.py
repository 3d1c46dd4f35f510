"""Three-way merge on the outline, so that every line stays under the parent that it was written under.

`line_match` says which line is which, `rules` has the rules, `render` lays out the result, and `placement`
checks it. Lines are never merged by character: 9000 and 8001 must not become 9001.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from memory.core.markdown.layout import MARKDOWN, Layout
from memory.core.markdown.outline import ROOT, outline
from memory.core.merge import front_matter
from memory.core.merge.align import common, gaps_between
from memory.core.merge.clashes import Clash, Merge, MergeConflict, Side
from memory.core.merge.placement import Misplaced, Placed, as_written, laid_out, placed
from memory.core.merge.render import Renderer
from memory.core.merge.rules import Planner, changed_one
from memory.core.merge.tree import Tree
from memory.core.text import split_lines

_MOST_PLANS = 4

_Parts = list[str | Clash]


def merge(
    base: str | None, mine: str, theirs: str, layout: Layout = MARKDOWN, *, undoing: bool = False
) -> Merge:
    """Merge two texts. With no base, nothing shows who changed what, so every difference is a clash.

    `undoing` means that `mine` is older than `base`, so its lines are restored to their old places.
    """
    if base is not None and (base in (mine, theirs) or mine == theirs):
        text = theirs if base == mine else mine
        return Merge(tuple(split_lines(text)), _ends_line(text))
    outlined_base = None if base is None else layout.fact_by_fact(base)
    parts = _merged_parts(outlined_base, layout.fact_by_fact(mine), layout.fact_by_fact(theirs), undoing)
    final_newline = changed_one(*map(_ends_line, (theirs if base is None else base, mine, theirs)))
    return Merge(_numbered(_written(parts, layout)), final_newline, layout)


def merged_text(
    base: str | None,
    mine: str,
    theirs: str,
    sides: Mapping[str, Side] | None = None,
    layout: Layout = MARKDOWN,
    *,
    undoing: bool = False,
) -> str:
    """The merged text. Raises `MergeConflict` unless `sides` decides every clash in a way that fits."""
    result = merge(base, mine, theirs, layout, undoing=undoing)
    sides = result.every_side(sides or {})
    if any(clash.key not in sides for clash in result.clashes):
        raise MergeConflict(result, mine, theirs)
    try:
        return result.text(sides)
    except Misplaced as error:
        raise MergeConflict(result, mine, theirs, problem=str(error)) from None


def overlaid(base: str, mine: str, theirs: str, layout: Layout = MARKDOWN) -> str:
    """A merge in which mine wins every clash."""
    if base == theirs:
        return mine
    return merge(base, mine, theirs, layout).text_with(lambda clash: clash.mine)


def _merged_parts(base: str | None, mine: str, theirs: str, undoing: bool) -> _Parts:
    old, my_side, their_side = map(front_matter.Split.of, (base or "", mine, theirs))
    front: _Parts = []
    bodies = base or "", mine, theirs
    if (my_side.front and their_side.front) or not (base is None or old.front):  # no side has removed it
        front = front_matter.merged(None if base is None else old.front, my_side.front, their_side.front)
        bodies = old.body, my_side.body, their_side.body
    if (
        base is not None
        and (parts := _well_placed(Planner(*map(outline, bodies)), front, undoing)) is not None
    ):
        return parts
    return [*front, *_differences(*bodies[1:])]


def _well_placed(planner: Planner, front: _Parts, undoing: bool) -> _Parts | None:
    """A merge result that misplaces no line whichever side is taken, or None if there is no such result.

    A line that cannot be placed becomes a clash. If that does not help, its parent does too.
    """
    contested: set[int] = set()
    unless_both = None  # the first plan in which only keeping both sides misplaces a line
    for _ in range(_MOST_PLANS):
        plan = planner.plan(contested)
        renderer = Renderer(planner.base, planner.mine, planner.theirs, plan, undoing=undoing)
        parts = [*front, *_grouped(renderer.render())]
        trial = Merge(tuple(parts), final_newline=True)
        if not trial.clashes:
            lines, wrong = laid_out(trial.lines_with(lambda clash: ()))
            if not wrong:
                return list(map(str, lines))
        else:
            wrong = _misplaced_by(trial, Side.MINE) + _misplaced_by(trial, Side.THEIRS)
            if not wrong:
                unless_both = unless_both or parts
                if not (wrong := _misplaced_by(trial, Side.BOTH)):
                    return parts
        wider = {line.id for line in wrong}
        if wider <= contested:
            wider = {line.parents[0] for line in wrong} - {ROOT}
        if wider <= contested:
            break
        contested |= wider
    return unless_both


def _misplaced_by(trial: Merge, side: Side) -> list[Placed]:
    return laid_out(trial.lines_with(lambda clash: clash.taking(side)))[1]


def _written(parts: Iterable[str | Clash], layout: Layout) -> Iterator[str | Clash]:
    for part in parts:
        if isinstance(part, str):
            yield from layout.written([part])
        else:
            base, mine, theirs = (tuple(layout.written(side)) for side in (part.base, part.mine, part.theirs))
            yield replace(part, base=base, mine=mine, theirs=theirs)


def _grouped(parts: list[str | Clash]) -> Iterator[str | Clash]:
    """Join neighbouring clashes into one, so that a person decides them together."""
    for is_settled, run in groupby(parts, lambda part: isinstance(part, str)):
        if is_settled:
            yield from run
            continue
        clashes = [part for part in run if isinstance(part, Clash)]
        yield Clash(
            tuple(line for clash in clashes for line in clash.base),
            tuple(line for clash in clashes for line in clash.mine),
            tuple(line for clash in clashes for line in clash.theirs),
        )


def _differences(mine: str, theirs: str) -> Iterator[str | Clash]:
    """Every difference as a clash. A line that the texts share may stand under its parent in either."""
    my_shape, their_shape = outline(mine), outline(theirs)
    pairs = common(my_shape.lines, their_shape.lines)
    shared = {j: i for i, j in pairs}
    my_tree = Tree.of_base(my_shape)
    their_tree = Tree(their_shape, {j: shared.get(j, len(my_shape.lines) + j) for j in their_shape.written})
    sides = my_tree, their_tree
    for my_gap, their_gap in gaps_between(pairs, len(my_shape.lines), len(their_shape.lines)):
        if my_gap or their_gap:
            yield Clash((), as_written(my_tree, my_gap, sides), as_written(their_tree, their_gap, sides))
        if (line := my_gap.stop) in my_tree:
            yield placed(my_tree.text(line), line, (my_tree.parents[line], their_tree.parents[line]), sides)
        else:
            yield from my_shape.lines[line : line + 1]


def _numbered(parts: Iterable[str | Clash]) -> tuple[str | Clash, ...]:
    seen: Counter[Clash] = Counter()

    def number(clash: Clash) -> Clash:
        seen[clash] += 1
        return replace(clash, occurrence=seen[clash])

    return tuple(part if isinstance(part, str) else number(part) for part in parts)


def _ends_line(text: str) -> bool:
    return text.endswith("\n") or not text
