"""A memory's size as the pages give it, "Memory: 640 of 800 tokens", and whether the 800 can be changed."""

import math
from dataclasses import dataclass

from memory.core import limits
from memory.core.prompt.cut import Cut, Gauge, limit_for
from memory.core.prompt.parts import Division
from memory.core.runtimes.cut_modes import View
from memory.services.access import OpenAgent
from memory.services.index.summary import NEARLY_FULL_PERCENT

_LEAST_ROOM = 100  # tokens, which is about ten lines


@dataclass(frozen=True)
class MemorySize:
    gauges: tuple[Gauge, ...]  # one for each of the runtime's limits
    tokens: int  # of this memory alone
    left_out: int  # lines, of all the memories that count toward the limit
    memories: int  # the number of memories that count toward the limit

    @property
    def percent(self) -> int:
        return max((gauge.percent for gauge in self.gauges), default=0)

    @property
    def suggested_limit(self) -> int | None:
        """A round number that fits everything and a quarter more. None unless the memory is nearly full."""
        if self.percent < NEARLY_FULL_PERCENT:
            return None
        used = self.gauges[0].used
        wanted = used + max(used // 4, _LEAST_ROOM)
        step = 50 if wanted < 1_000 else 100
        return min(math.ceil(wanted / step) * step, limits.MEMORY_TOKENS)


@dataclass(frozen=True)
class Limit:
    """The limit of an agent whose config file we can write."""

    tokens: int
    budget: int
    is_saved_as_budget: bool  # Wunderland reads no other key
    may_change: bool
    largest: int = limits.MEMORY_TOKENS


def size_of(agent: OpenAgent, view: View, cut: Cut, division: Division | None) -> MemorySize:
    """`division` is given if shared memories or a user's memory count toward the same limit."""
    snapshot = agent.snapshot
    if division and view is View.STANDARD:
        left_out = sum(len(each.dropped_lines) for each in division.cuts.values())
        return MemorySize(snapshot.gauges(cut, division), cut.whole_tokens, left_out, len(division.parts))
    return MemorySize(snapshot.gauges(cut), cut.whole_tokens, len(cut.dropped_lines), 1)


def limit_of(agent: OpenAgent) -> Limit | None:
    """None if another runtime sets the limit, or there is none."""
    snapshot = agent.snapshot
    if not snapshot.runtime.documented:
        return None
    is_locked = snapshot.sealed or snapshot.unheeded_config or agent.record.machine
    return Limit(
        tokens=limit_for(snapshot.budget_of_limit(snapshot.view)),
        budget=snapshot.budget_in(snapshot.view),
        is_saved_as_budget=snapshot.view is View.RUNTIME,
        may_change=agent.may_review and not is_locked,
    )
