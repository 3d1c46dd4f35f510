"""Joins the standing and the recalled part of a prompt again, when a model sends both back as its memory.

The recalled part repeats headings of the standing one, and the lines of the two are not in file order.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from memory.core.errors import InvalidInput
from memory.core.markdown.outline import ROOT, Outline, outline
from memory.core.prompt.excerpt import facts_by_line, would_run_together
from memory.core.recall.facts import Fact, facts_of
from memory.core.text import join_lines

# A sort key. For each of a fact's ancestors, and then the fact, it has three values: whether it is a heading,
# its line in the file, and its position among the facts that were sent. Headings sort last, since a line
# after a heading would be under it.
_Place = tuple[tuple[bool, int, int], ...]
_Key = tuple[str, ...]


class _Sent(NamedTuple):
    place: _Place
    shape: Outline  # the outline of the part that has the fact
    fact: Fact


def joined(parts: Sequence[str], memory: str, argument: str) -> str:
    """One text in the order of `memory`, without the repeats. A new line stays beside its neighbour."""
    current = outline(memory)
    in_file: dict[_Key, list[int]] = defaultdict(list)
    beginnings: dict[_Key, int] = {}  # a prompt may have only the start of a code block or a wrapped item
    for fact in facts_of(current):
        key = _key(current, fact)
        in_file[key].append(fact.lines[0])
        for beginning in (key[:1], key[:2]):
            beginnings.setdefault(beginning, fact.lines[0])
    places: dict[_Key, list[_Place]] = defaultdict(list)  # by the keys of the facts that are kept
    kept: list[_Sent] = []
    for shape in map(outline, parts):
        place_of: dict[int, _Place] = {ROOT: ()}
        for fact in facts_of(shape):
            first = fact.lines[0]
            key = _key(shape, fact)
            lines_in_file = in_file.get(key, [])
            if lines_in_file and len(places[key]) == len(lines_in_file):
                place = places[key][-1]  # a repeat. Its children go under the copy that is kept
            else:
                if lines_in_file:
                    line = lines_in_file[len(places[key])]
                elif key[:2] in beginnings:
                    line = beginnings[key[:2]]
                else:
                    line = _line_of_a_neighbour(shape, first, place_of, in_file, len(memory))
                place = (*place_of[shape.parents[first]], (first in shape.levels, line, len(kept)))
                places[key].append(place)
                kept.append(_Sent(place, shape, fact))
            place_of |= dict.fromkeys(fact.lines, place)

    kept.sort(key=lambda each: each.place)
    text = _text_of(kept)
    keys = Counter(key for _, shape, fact in kept for key in _key(shape, fact))
    if Counter(outline(text).fact_keys.values()) != keys:
        raise InvalidInput(
            f"`{argument}` has both parts of your prompt, and they cannot be joined without moving a line. "
            "Nothing was written. Call edit_working_memory to change a line, or read_working_memory for "
            "the whole memory."
        )
    return text


def _key(shape: Outline, fact: Fact) -> _Key:
    """The keys of all of a fact's lines, since different code blocks may have the same first line."""
    return tuple(shape.fact_keys[line] for line in fact.lines if line in shape.fact_keys)


def _line_of_a_neighbour(
    shape: Outline, index: int, place_of: dict[int, _Place], in_file: dict[_Key, list[int]], end: int
) -> int:
    """The file position for a new line: that of its previous sibling, or else a later one, or else `end`."""
    siblings = shape.children[shape.parents[index]]
    if position := bisect_left(siblings, index):
        return place_of[siblings[position - 1]][-1][1]
    keys = (_key(shape, facts_by_line(shape)[sibling]) for sibling in siblings)
    return next((in_file[key][0] for key in keys if key in in_file), end)


def _text_of(facts: Sequence[_Sent]) -> str:
    lines: list[str] = []
    above = None
    for each in facts:
        _, shape, fact = each
        first = fact.lines[0]
        if above and (above.shape is not shape or above.fact.lines[-1] != first - 1):
            had_gap = first > 0 and not shape.lines[first - 1].strip()
            if had_gap or would_run_together(above.shape.kinds[above.fact.lines[-1]], shape, first):
                lines.append("")
        lines += [shape.lines[line] for line in fact.lines]
        above = each
    return join_lines(lines)
