"""Moves and removes lines of a memory, without changing the meaning of any other line."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from memory.core.markdown.blocks import LineKind
from memory.core.markdown.outline import outline
from memory.core.merge.render import Renderer
from memory.core.merge.rules import Node, Plan
from memory.core.merge.three_way import merged_text
from memory.core.merge.tree import Tree
from memory.core.text import join_lines

_MOVABLE = (LineKind.ITEM, LineKind.TEXT)


def rearranged(text: str, *, first: Sequence[int] = (), dropped: Collection[int] = ()) -> str:
    """`text` with the lines in `first` before their siblings, and without the lines in `dropped`.

    A line moves with its descendants. A line is not removed if it is the parent or a continuation of a line
    that stays. Raises `Misplaced`.
    """
    shape = outline(text)
    tree = Tree.of_base(shape)
    kept = set(shape.written).difference(dropped)
    for line in reversed(shape.written):
        if line in kept:
            kept.add(shape.parents[line])
    for line in shape.written:
        if shape.parents[line] in kept and (line in shape.heads or shape.kinds[line] is LineKind.VERBATIM):
            kept.add(line)
    plan: Plan = defaultdict(dict)
    for line in kept.intersection(shape.written):
        plan[shape.parents[line]][line] = Node(tree, shape.lines[line])
    return join_lines(Renderer(tree, tree, tree, plan, first=first).checked_lines("Move it in the editor."))


def to_top_of_parents(text: str, indexes: Collection[int]) -> str:
    """Move each of these list items to the top of its list, and do the same for the items above it."""
    shape = outline(text)
    lifted = {line for index in indexes for line in (index, *shape.ancestors(index))}
    return rearranged(text, first=sorted(line for line in lifted if shape.kinds[line] is LineKind.ITEM))


def split_off(text: str, indexes: Collection[int]) -> tuple[str, list[str]]:
    """Remove these lines from `text`. Also returns them as a list, grouped under their old paths."""
    shape = outline(text)
    taken: set[int] = set()
    items: dict[str, list[str]] = {}
    for index in sorted(shape.heads.get(each, each) for each in indexes):
        if index not in taken and shape.kinds[index] in _MOVABLE:
            own = range(index, shape.end_of(index))
            taken.update(own)
            under = (shape.lines[each].expandtabs(4)[shape.indents[index] :] for each in own[1:])
            nesting = "  " if shape.is_label(index) else ""
            item = [f"- {shape.contents[index]}", *(nesting + line if line else "" for line in under)]
            items.setdefault(shape.path_label(index), []).extend(item)
    listed = []
    for path, lines in items.items():
        listed += [f"- {path}", *(f"  {line}" for line in lines)] if path else lines
    return rearranged(text, dropped=taken), listed


def with_first(text: str, items: list[str]) -> str:
    """Insert `items` at the top of the text, below any front matter."""
    return merged_text("", join_lines(items), text, undoing=True)
