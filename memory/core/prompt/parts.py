"""Several memories within one limit. Each gets an equal part, and what one leaves goes to the others."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from memory.core import limits
from memory.core.prompt import fitting
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import HEADING, Cut, Gauge, budget_for, limit_for
from memory.core.recall.cue import NO_CUE, Cue

OWN_LABEL = "### Your memory"
READ_ONLY = " (read-only)"
USERS_LABEL = "### This user's memory"

_LABEL = re.compile(
    r"### (?:Shared memory: \S+ \(read-only\)|Your memory(?: \(read-only\))?|This user's memory)"
)


@dataclass(frozen=True)
class MemoryPart:
    name: str  # of the memory
    label: str  # the line above it in the prompt
    text: str
    shared: str = ""  # for a shared memory, the name by which it is attached

    @property
    def title(self) -> str:
        return self.label.removeprefix("### ")


@dataclass(frozen=True)
class Division:
    """The agent's limit, divided. A part's `limit` is what it could take, given what the others need."""

    parts: tuple[MemoryPart, ...]
    cuts: Mapping[str, Cut]  # by name, in the order of `parts`
    text: str
    tokens: int
    limit: int
    stable: str
    recalled: str

    @property
    def rows(self) -> list[tuple[MemoryPart, Cut]]:
        return [(part, self.cuts[part.name]) for part in self.parts]

    @property
    def truncated(self) -> bool:
        return any(cut.truncated for cut in self.cuts.values())


def shared_label(name: str) -> str:
    return f"### Shared memory: {name}{READ_ONLY}"


def is_label(line: str) -> bool:
    return bool(_LABEL.fullmatch(line.rstrip()))


def tokens_needed(parts: Sequence[MemoryPart], counter: TokenCounter) -> int:
    """The smallest limit at which no line of any part is left out."""
    needed = sum(_whole(part, counter).tokens for part in parts)
    return needed and needed + _heading_cost(counter)


def excess(parts: Sequence[MemoryPart], budget: int, counter: TokenCounter) -> int:
    """How many more tokens the parts need than the limit allows. Nothing is cut for this, so it is quick."""
    return max(0, tokens_needed(parts, counter) - limit_for(budget))


def sure_beside_a_user(parts: Sequence[MemoryPart], budget: int, counter: TokenCounter) -> int:
    """The tokens that the last of the parts still gets when a user's memory of any length is added."""
    room = max(0, limit_for(budget) - _heading_cost(counter))
    return _most_beside([*(_whole(part, counter).tokens for part in parts[:-1]), room], room)


def is_cut_beside_a_user(parts: Sequence[MemoryPart], budget: int, counter: TokenCounter) -> bool:
    """Whether a user's memory can be long enough to cut the last of the parts."""
    return _whole(parts[-1], counter).tokens > sure_beside_a_user(parts, budget, counter)


def divided(parts: Sequence[MemoryPart], budget: int, counter: TokenCounter, cue: Cue = NO_CUE) -> Division:
    limit = limit_for(budget)
    room = max(0, limit - _heading_cost(counter))
    while True:
        cuts = _within(parts, room, counter, cue)
        text = _headed("".join(cut.text for cut in cuts.values()))
        stable = _headed("".join(cut.stable for cut in cuts.values()))
        recalled = "".join(cut.recalled for cut in cuts.values())
        if not stable:  # the heading is paid for once. The labels say what the recalled part is
            recalled = _headed(recalled)
        tokens = counter.count(text)
        over = max(tokens, counter.count(stable) + counter.count(recalled)) - limit
        if over <= 0:
            return Division(tuple(parts), cuts, text, tokens, limit, stable, recalled)
        room = max(0, room - over)  # texts may cost more together than apart


def _headed(body: str) -> str:
    return f"{HEADING}\n{body}" if body else ""


def _within(parts: Sequence[MemoryPart], room: int, counter: TokenCounter, cue: Cue) -> dict[str, Cut]:
    """The smallest goes first, so that what it leaves is there for the larger ones."""
    whole = {part.name: _whole(part, counter) for part in parts}
    cuts = {}
    left = room
    for done, part in enumerate(sorted(parts, key=lambda each: whole[each.name].tokens)):
        cut = whole[part.name]
        others = [each.tokens for name, each in whole.items() if name != part.name]
        limit = left // (len(parts) - done)
        if cut.tokens > limit:
            cut = fitting.delivered(part.text, budget_for(limit), counter, cue, part.label)
            left -= limit  # not what it used, or the message would decide what stands in the next part
        else:
            limit = max(limit, _most_beside(others, room))
            left -= cut.tokens
        needed = cut.whole_tokens + sum(min(each, cut.whole_tokens) for each in others)
        cuts[part.name] = replace(
            cut,
            limit=limit,
            gauges=(Gauge(cut.whole_tokens, limit, "token"),),
            fitting_budget=needed and budget_for(needed + _heading_cost(counter)),
        )
    return {part.name: cuts[part.name] for part in parts}


def _most_beside(others: Collection[int], room: int) -> int:
    """What a part of any length would get, beside others that need so many tokens."""
    sharing = len(others) + 1
    for needed in sorted(others):
        if needed > room // sharing:
            break
        room -= needed
        sharing -= 1
    return room // sharing


def _whole(part: MemoryPart, counter: TokenCounter) -> Cut:
    return fitting.delivered(part.text, limits.BUDGET_TOKENS, counter, heading=part.label)


def _heading_cost(counter: TokenCounter) -> int:
    return counter.count(f"{HEADING}\n")
