"""Reverts part of a change: old lines are restored under their own parents, and new lines are removed."""

from collections import defaultdict
from collections.abc import Collection

from memory.core.markdown import tables
from memory.core.markdown.blocks import LineKind
from memory.core.markdown.layout import ENTRIES, MARKDOWN, Layout
from memory.core.markdown.lines import has_words
from memory.core.markdown.outline import ROOT, Outline, outline
from memory.core.merge.line_match import match
from memory.core.merge.placement import Misplaced
from memory.core.merge.render import Renderer
from memory.core.merge.rules import Node, Plan
from memory.core.merge.tree import AddedIds, Tree
from memory.core.text import join_lines


def put_back(earlier: str, index: int, removal: str, now: str, layout: Layout = MARKDOWN) -> str:
    """Restore to `now` the line that `earlier` had at `index`. `removal` is the first text without it."""
    old, between, new = (outline(layout.outlined(text)) for text in (earlier, removal, now))
    pairs = surviving(old, between, new)
    pairs.pop(index, None)  # if the line was edited, the edited line stays too
    back = [index]
    first = (old.ancestors(index) or back)[-1]
    if layout is ENTRIES and first not in pairs:  # a removed entry is restored whole
        back = [each for each in range(first, old.end_of(first)) if each not in pairs]
    return restored(old, new, pairs, back, layout=layout)


def in_present_columns(earlier: str, index: int, now: str) -> str:
    """`earlier`, with the table that has the row at `index` rearranged into the columns that it has `now`.

    The row can then be restored to that table. If one of its cells would be lost, `earlier` is returned
    unchanged, so that the row is restored under its old header.
    """
    old, new = outline(earlier), outline(now)
    header = old.parents[index]
    if old.kinds[index] is not LineKind.ROW or (partner := match(old, new).pairs.get(header)) is None:
        return earlier
    headers = old.lines[header], new.lines[partner]
    if not tables.shifts_columns(*headers) or tables.refitted(old.lines[index], *headers) is None:
        return earlier
    lines = list(old.lines)
    lines[header : header + 2] = new.lines[partner : partner + 2]
    for row in old.children[header]:
        if old.kinds[row] is LineKind.ROW:
            lines[row] = tables.refitted(lines[row], *headers) or lines[row]
    return join_lines(lines)


def surviving(old: Outline, between: Outline, new: Outline) -> dict[int, int]:
    """The sure pairs of old and new lines.

    A section that lost lines and was then renamed may have too few left to be recognised, so lines are also
    traced through the intermediate text `between`.
    """
    pairs = dict(match(old, new).sure_pairs)
    taken = set(pairs.values())
    later = match(between, new).sure_pairs
    for i, j in match(old, between).sure_pairs.items():
        if i not in pairs and j in later and later[j] not in taken:
            pairs[i] = later[j]
    return pairs


def restored(
    old: Outline,
    new: Outline,
    pairs: dict[int, int],
    back: Collection[int],
    dropped: Collection[int] = (),
    layout: Layout = MARKDOWN,
) -> str:
    """`new` with the lines in `back` restored from `old`, and without its own lines in `dropped`.

    `pairs` maps old lines to new ones. A restored line brings the rest of its fact, and any missing parent.
    Both outlines must come from `layout.outlined`. Raises `Misplaced`.
    """
    if new.lines and new.closers[-1]:  # close an open fence, or it would swallow the lines restored after it
        new = outline(join_lines([*new.lines, new.closers[-1]]))
    rewritten = _rewritten_items(old, new, pairs, set(back), set(dropped))
    before = Tree.of_base(old)
    after = AddedIds(old).tree(new, {i: j for i, j in pairs.items() if i not in rewritten})
    gone = _with_frames(after, {after.ids[index] for index in dropped})
    sources = {line: after for line in after.indexes if line not in gone}

    # Adding or removing a parent gives the lines below it a new one. A revert gives back the old one.
    returning = {line for line in back if line not in after}
    reparented = []
    for line in sources.keys() & before.indexes.keys():
        was, parent = before.parents[line], after.parents[line]
        if parent in gone or (was in returning and parent in _possible_adopters(was, before, after)):
            reparented.append(line)
    for line in (*back, *reparented):
        sources[line] = before
        while (line := before.parents[line]) != ROOT and line not in sources:
            sources[line] = before
    for line in sources.keys() - after.indexes.keys():
        rest = before.descendants(line) if before.kind(line) is LineKind.OPENER else old.whole(line)
        sources |= {each: before for each in rest if each not in sources}

    plan: Plan = defaultdict(dict)
    for line, source in sources.items():
        plan[source.parents[line]][line] = Node(source, source.text(line))
    _check_none_is_stranded(plan, sources, after)
    renderer = Renderer(before, before, after, plan, undoing=True)
    lines = renderer.checked_lines("Make this change in the editor.")
    text = layout.tidied(join_lines(layout.written(lines)))
    return text if old.text.endswith("\n") or new.text.endswith("\n") else text.removesuffix("\n")


def _rewritten_items(
    old: Outline, new: Outline, pairs: dict[int, int], back: set[int], dropped: set[int]
) -> set[int]:
    """The lines of each wrapped item that has changed too much for one line to be restored into it.

    Such an item is restored whole, and its rewritten version stays too.
    """
    found: set[int] = set()
    for head in {old.heads.get(index, index) for index in back}:
        if head in old.tails and old.kinds[head] is LineKind.ITEM:
            lines = old.whole(head)
            partners = {i: pairs[i] for i in lines if i in pairs}
            fitting = {j for i, j in partners.items() if i in back or old.wordings[i] == new.wordings[j]}
            if {each for j in partners.values() for each in new.whole(j)} - fitting - dropped:
                found.update(lines)
    return found


def _possible_adopters(removed: int, before: Tree, after: Tree) -> list[int]:
    """The lines that could have adopted a removed parent's children. A child anywhere else was moved."""
    line = removed
    while line != ROOT and line not in after:
        line = before.previous[line]
    adopters = [line]
    while adopters[-1] != ROOT:
        adopters.append(after.parents[adopters[-1]])
    return [adopter for adopter in adopters if adopter == ROOT or adopter in before]


def _with_frames(tree: Tree, lines: set[int]) -> set[int]:
    frames = (child for line in lines for child in tree.children(line) if not has_words(tree.text(child)))
    return lines.union(frames)


def _check_none_is_stranded(plan: Plan, kept: Collection[int], after: Tree) -> None:
    reached = [ROOT]
    for line in reached:
        reached += plan.get(line, ())
    if stranded := set(kept).difference(reached):
        number = min(after.indexes.get(line, len(after.shape.lines)) for line in stranded) + 1
        raise Misplaced(
            f"Nothing was changed, because line {number} would lose the heading or item that it belongs "
            "under. Revert both, or keep both."
        )
