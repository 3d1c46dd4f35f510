"""The whole prompt: the system prompt, the memory and the buffer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memory.core.buffer.model import Item
from memory.core.markdown.lines import as_bullet, is_fact
from memory.core.markdown.outline import outline
from memory.core.prompt.agent_prompt import AgentPrompt, CarriedMemory, PersistentMemory
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import Cut
from memory.core.prompt.parts import Division
from memory.core.recall.active_lines import ActiveLine, strongest
from memory.core.recall.cue import Cue
from memory.core.text import split_lines

ACTIVE_HEADING = "## Active Context"
ACTIVE_PERCENT = 15


@dataclass(frozen=True)
class ActiveContext:
    text: str
    tokens: int
    limit: int
    fitting_budget: int
    dropped: tuple[Item, ...]


@dataclass(frozen=True)
class Prompt:
    budget: int
    counter: str
    system: str
    persistent: Cut  # of the memory that it was built from
    memories: Mapping[str, Cut]  # all that it carries, by name, in their order
    active: ActiveContext
    division: Division | None = None  # set if several memories are within the one limit

    @property
    def text(self) -> str:
        return _joined(self.system, *(each.text for each in self._sections), self.active.text)

    @property
    def stable(self) -> str:
        """The part that changes only when the files do, so that a provider can cache it."""
        return _joined(self.system, *(each.stable for each in self._sections))

    @property
    def recalled(self) -> str:
        """The rest, which may change with each turn."""
        return _joined(*(each.recalled for each in self._sections), self.active.text)

    @property
    def _sections(self) -> Sequence[Cut | Division]:
        return [self.division] if self.division else list(self.memories.values())

    @property
    def fitting_budget(self) -> int:
        cuts = self.division.cuts.values() if self.division else [self.persistent]
        return max(self.active.fitting_budget, *(cut.fitting_budget for cut in cuts))

    @property
    def section(self) -> Cut | Division:
        """All that counts against the memory's limit."""
        return self.division or self.persistent

    def active_after(self, cue: Cue) -> tuple[ActiveLine, ...]:
        """The session's active lines after a turn that got this prompt for that cue."""
        choices = [cut.choice for cut in self.memories.values() if cut.choice]
        return strongest([*(line for choice in choices for line in choice.active), *cue.active])

    def for_agent(self, runtime_section: str) -> AgentPrompt:
        section = self.section
        dropped = self.persistent.dropped_lines
        memory = PersistentMemory(section.text, section.tokens, section.limit, section.truncated, dropped)
        carried = tuple(
            CarriedMemory(name, each.tokens, each.truncated, each.dropped_lines)
            for name, each in self.memories.items()
        )
        return AgentPrompt(
            self.text, self.counter, runtime_section, memory, carried, self.stable, self.recalled
        )


@dataclass(frozen=True)
class SectionCost:
    title: str
    line: int
    tokens: int
    dropped: int
    wholly_dropped: bool  # none of its facts arrives, though its heading may


def active_context(items: Sequence[Item], budget: int, counter: TokenCounter) -> ActiveContext:
    """`items` must be sorted strongest first. The weakest are dropped until the section fits."""
    limit = budget * ACTIVE_PERCENT // 100
    kept = list(items)
    text = _active_text(kept)
    tokens = counter.count(text)
    fitting_budget = math.ceil(tokens * 100 / ACTIVE_PERCENT)
    while tokens > limit:
        kept.pop()
        text = _active_text(kept)
        tokens = counter.count(text)
    return ActiveContext(text, tokens, limit, fitting_budget, tuple(items[len(kept) :]))


def section_costs(text: str, cut: Cut, counter: TokenCounter, most: int) -> list[SectionCost]:
    lines = split_lines(text)
    dropped = set(cut.dropped_lines)
    absent = dropped.union(cut.ignored_lines)
    if cut.fragment:
        absent.discard(cut.dropped_lines[0])
    if cut.last_fragment:
        absent.discard(cut.dropped_lines[-1])
    costs = []
    for section in outline(text).sections[:most]:
        written = [index for index in range(section.start, section.end) if lines[index].strip()]
        if written:
            tokens = counter.count("\n".join(lines[section.start : section.end]) + "\n")
            lost = sum(index + 1 in dropped for index in written)
            has_a_fact = any(is_fact(lines[index]) and index + 1 not in absent for index in written)
            costs.append(
                SectionCost(section.title, section.start + 1, tokens, lost, lost > 0 and not has_a_fact)
            )
    return costs


def _joined(*parts: str) -> str:
    return "\n".join(part if part.endswith("\n") else part + "\n" for part in parts if part)


def _active_text(items: Sequence[Item]) -> str:
    return "\n".join([ACTIVE_HEADING, *(as_bullet(item.content) for item in items)]) + "\n" if items else ""
