"""Collecting facts until their room is used up."""

from collections.abc import Iterable
from typing import NamedTuple

from memory.core.caches import by_text
from memory.core.markdown.outline import Outline
from memory.core.prompt.counter import TokenCounter
from memory.core.recall.facts import Fact


class Taken(NamedTuple):
    fact: Fact
    reason: str
    excerpt: str = ""  # the line that arrives in its place, if the fact is too long to arrive whole


class Basket:
    """Each line is counted alone, which is quick. A caller must count the finished text as well."""

    def __init__(self, shape: Outline, counter: TokenCounter, room: int) -> None:
        self.shape = shape
        self.counter = counter
        self.room = room
        self.taken: list[Taken] = []
        self._paid: set[int] = set()
        self._costs = _known_costs(shape, counter)

    @property
    def lines(self) -> set[int]:
        """The lines of the facts that were taken, with their parents."""
        return {line for each in self.taken for line in (*each.fact.context, *each.fact.lines)}

    def has(self, fact: Fact) -> bool:
        """Whether a fact is in the basket whole, in its own right or as another's parent."""
        return fact.lines[0] in self._paid

    def add(self, fact: Fact, reason: str, excerpt: str = "") -> bool:
        """Take a fact with its parents, if there is room. Returns whether there was."""
        lines = fact.context if excerpt else (*fact.context, *fact.lines)
        cost = self.cost_to_add(lines) + (self.counter.count(f"{excerpt}\n") if excerpt else 0)
        if cost > self.room:
            return False
        self.room -= cost
        self._paid.update(lines)
        self.taken.append(Taken(fact, reason, excerpt))
        return True

    def has_room_for(self, facts: Iterable[Fact]) -> bool:
        lines: set[int] = set()
        cost = 0
        for fact in facts:
            new = {*fact.context, *fact.lines} - lines
            lines |= new
            cost += self.cost_to_add(new)
            if cost > self.room:
                return False
        return True

    def cost_to_add(self, lines: Iterable[int]) -> int:
        return sum(self._cost(line) for line in lines if line not in self._paid)

    def cost_alone(self, fact: Fact) -> int:
        """What a fact with its parents would cost in an empty basket."""
        return sum(map(self._cost, (*fact.context, *fact.lines)))

    def _cost(self, line: int) -> int:
        if line not in self._costs:
            self._costs[line] = self.counter.count(f"{self.shape.lines[line]}\n")
        return self._costs[line]


@by_text
def _known_costs(shape: Outline, counter: TokenCounter) -> dict[int, int]:
    """The tokens of each line that has been counted so far. Baskets share it, and add to it."""
    return {}
