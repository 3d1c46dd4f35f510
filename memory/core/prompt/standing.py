"""The standing part of a memory that is over its limit: the lines that every prompt has.

They are the pins, then the sections whose heading is pinned, and the first section. No message changes
them, so a provider can cache them.
"""

from collections.abc import Iterable, Set
from dataclasses import dataclass

from memory.core.caches import by_text
from memory.core.markdown.outline import ROOT, Outline, outline
from memory.core.prompt import excerpt
from memory.core.prompt.basket import Basket, Taken
from memory.core.prompt.counter import TokenCounter
from memory.core.recall.facts import Fact

PINNED = "Pinned"
PINNED_SECTION = "Under a pinned heading"
FIRST_SECTION = "In the first section"

SHORTEST_WARNING = "[truncated]"


@dataclass(frozen=True)
class Standing:
    taken: tuple[Taken, ...] = ()
    lines: Set[int] = frozenset()  # with their parents
    text: str = ""  # with the prompt's heading
    tokens: int = 0
    left_over: tuple[int, ...] = ()  # the lines of standing sections for which there was no room


@by_text
def standing_of(text: str, limit: int, counter: TokenCounter, heading: str) -> Standing:
    """Pins may take nearly all of the memory's `limit`, and sections may fill it up to half."""
    shape = outline(text)
    pins = excerpt.pins_of(shape)
    sections = [(PINNED_SECTION, _facts_in(shape, each)) for each in _pinned_sections(shape, pins)]
    sections.append((FIRST_SECTION, _facts_in(shape, first_section(shape))))

    heading_cost = counter.count(f"{heading}\n")
    most = limit - counter.count(f"{heading}\n{SHORTEST_WARNING}\n")  # the recalled part has at least this
    half = min(limit // 2, most)
    basket = Basket(shape, counter, most - heading_cost)
    _add_from_the_top(basket, pins, PINNED, most - heading_cost)

    basket.room -= most - half
    too_long = []  # these come last, so that one of them does not keep out a short section
    for reason, facts in sections:
        if basket.has_room_for(facts):
            _add_from_the_top(basket, facts, reason, half - heading_cost)
        else:
            too_long.append((reason, facts))
    for reason, facts in too_long:
        _add_from_the_top(basket, facts, reason, half - heading_cost)

    # Lines may cost more together than apart, so the finished text is counted.
    section = ""
    lines: set[int] = set()
    while basket.taken:
        lines = excerpt.completed(shape, basket.lines)
        section = f"{heading}\n{excerpt.text_of(excerpt.rows_of(shape, lines))}"
        if counter.count(section) <= (most if basket.taken[-1].reason == PINNED else half):
            break
        basket.taken.pop()
        section = ""
        lines = set()
    wanted = {line for _, facts in sections for fact in facts for line in fact.lines}
    return Standing(
        tuple(basket.taken), frozenset(lines), section, counter.count(section), tuple(sorted(wanted - lines))
    )


def first_section(shape: Outline) -> range:
    """The lines from the top of the file to the end of its first section. Empty if it has only one.

    A heading above all the others is the file's title, and one with nothing under it is no section. Text
    before the first section counts as part of it, or as a section of its own if only one follows.
    """
    parent = ROOT
    while True:
        headings = [index for index in shape.levels if shape.parents[index] == parent]
        filled = sorted(index for index in headings if index in shape.children)
        if len(filled) > 1:
            return range(filled[1])
        if not filled:
            return range(max(parent, 0))
        parent = filled[0]


def _pinned_sections(shape: Outline, pins: Iterable[Fact]) -> list[range]:
    """Each includes its subsections."""
    headings = [pin.lines[0] for pin in pins if pin.lines[0] in shape.levels]
    return [range(heading, shape.end_of(heading)) for heading in headings]


def _facts_in(shape: Outline, lines: range) -> list[Fact]:
    """The facts in these lines. A heading comes as their parent, and a comment is not worth the room."""
    if not lines:
        return []
    by_line = excerpt.facts_by_line(shape)
    facts = (by_line[line] for line in lines if line in by_line and by_line[line].lines[0] == line)
    return [fact for fact in facts if fact.text and not fact.is_frame]


def _add_from_the_top(basket: Basket, facts: Iterable[Fact], reason: str, whole_room: int) -> None:
    """Stop at the first fact that does not fit. One that would not fit even alone is passed over."""
    for fact in facts:
        if not basket.add(fact, reason) and (basket.room <= 0 or basket.cost_alone(fact) <= whole_room):
            return
