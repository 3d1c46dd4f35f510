"""The 7 ± 2 buffer: items that decay, chunk, interfere and are evicted."""

import math
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from fractions import Fraction
from itertools import combinations
from typing import TypeVar

from memory.core import limits
from memory.core.buffer.kinds import BufferType, Priority
from memory.core.buffer.parameters import MAX_CHUNK_SLOTS, Tuning
from memory.core.errors import InvalidInput, LimitExceeded, NotFound
from memory.core.messages import quoted
from memory.core.text import accept

_Choice = TypeVar("_Choice", bound=StrEnum)


class LoadLevel(StrEnum):
    IDLE = "idle"
    LIGHT = "light"
    MODERATE = "moderate"
    HEAVY = "heavy"
    OVERLOADED = "overloaded"


FIRST_ACTIVATION = {
    Priority.CRITICAL: Fraction(1),
    Priority.HIGH: Fraction("0.75"),
    Priority.NORMAL: Fraction("0.5"),
    Priority.LOW: Fraction("0.25"),
    Priority.BACKGROUND: Fraction("0.1"),
}


@dataclass(frozen=True)
class Item:
    id: str
    content: str
    buffer_type: BufferType
    priority: Priority
    tags: tuple[str, ...]
    activation: Fraction
    age: int = 0
    consolidated: bool = False
    streak: int = 0  # for how many ticks in a row it has been a candidate


@dataclass(frozen=True)
class Pair:
    """Two items that an agent may confuse."""

    first: Item
    second: Item
    shared_tags: tuple[str, ...]
    gap: Fraction


@dataclass(frozen=True)
class BufferResult:
    """What a change to a buffer did: the item that it was about, and the items that left."""

    item: Item | None = None
    evicted: tuple[Item, ...] = ()
    expired: tuple[Item, ...] = ()
    removed: tuple[Item, ...] = ()


@dataclass
class Buffer:
    tuning: Tuning = field(default_factory=Tuning)
    items: list[Item] = field(default_factory=list)  # oldest first

    @property
    def chunks(self) -> list[list[str]]:
        holders: dict[str, set[str]] = {}
        for item in self.items:
            for tag in item.tags:
                holders.setdefault(tag, set()).add(item.id)
        groups: dict[frozenset[str], list[str]] = {}
        for tag, ids in holders.items():
            if len(ids) > 1:
                groups.setdefault(frozenset(ids), []).append(tag)
        return list(groups.values())

    @property
    def chunk_slots(self) -> int:
        return min(len(self.chunks), MAX_CHUNK_SLOTS)

    @property
    def capacity(self) -> int:
        return self.tuning.slots + self.chunk_slots

    @property
    def load(self) -> float:
        return math.floor(Fraction(100 * len(self.items), self.capacity) + Fraction(1, 2)) / 100

    @property
    def load_level(self) -> LoadLevel:
        if not self.items:
            return LoadLevel.IDLE
        bounds = ((0.5, LoadLevel.LIGHT), (0.75, LoadLevel.MODERATE), (1, LoadLevel.HEAVY))
        return next((level for bound, level in bounds if self.load < bound), LoadLevel.OVERLOADED)

    @property
    def strongest_first(self) -> list[Item]:
        """The reverse of the order of eviction."""
        return sorted(self.items, key=lambda item: item.activation)[::-1]

    @property
    def candidates(self) -> list[Item]:
        return [item for item in self.items if item.activation >= self.tuning.consolidation_threshold]

    @property
    def due(self) -> list[Item]:
        """The candidates that have lasted long enough to be consolidated automatically."""
        ticks = self.tuning.auto_consolidate_ticks
        return [item for item in self.candidates if 0 < ticks <= item.streak and not item.consolidated]

    @property
    def pairs(self) -> list[Pair]:
        found = []
        for first, second in combinations(self.items, 2):
            shared = tuple(tag for tag in first.tags if tag in second.tags)
            gap = abs(first.activation - second.activation)
            same_type = first.buffer_type == second.buffer_type
            if same_type and shared and gap < self.tuning.interference_threshold:
                found.append(Pair(first, second, shared, gap))
        return found

    def ticks_left(self, item: Item) -> int:
        """After this many ticks the item is gone, unless it is rehearsed."""
        by_age = max(1, self.tuning.max_age - item.age)
        return min(by_age, math.ceil(item.activation / self.tuning.decay)) if self.tuning.decay else by_age

    def get(self, item_id: str) -> Item:
        for item in self.items:
            if item.id == item_id:
                return item
        raise NotFound(
            f"The buffer has no item {quoted(item_id)}. It may have expired or been evicted: store it again."
        )

    def store(
        self,
        content: str,
        buffer_type: str = BufferType.EPISODIC,
        priority: str = Priority.NORMAL,
        tags: Iterable[str] = (),
    ) -> BufferResult:
        level = choose(Priority, priority, "priority")
        item = Item(
            id=secrets.token_hex(6),
            content=_checked(content, "content", limits.ITEM_CHARACTERS),
            buffer_type=choose(BufferType, buffer_type, "buffer_type"),
            priority=level,
            tags=_checked_tags(tags),
            activation=FIRST_ACTIVATION[level],
        )
        self.items.append(item)
        return BufferResult(item, self.evict())

    def rehearse(self, item_id: str) -> BufferResult:
        item = self.get(item_id)
        activation = min(Fraction(1), item.activation + self.tuning.boost)
        return self._swap(item, replace(item, activation=activation, age=0))

    def mark_consolidated(self, item_id: str) -> BufferResult:
        item = self.get(item_id)
        return self._swap(item, replace(item, consolidated=True))

    def remove(self, item_id: str) -> BufferResult:
        item = self.get(item_id)
        self.items.remove(item)
        return BufferResult(item, self.evict(), removed=(item,))

    def tick(self) -> BufferResult:
        aged = []
        for item in self.items:
            activation = max(Fraction(0), item.activation - self.tuning.decay)
            streak = item.streak + 1 if activation >= self.tuning.consolidation_threshold else 0
            aged.append(replace(item, activation=activation, age=item.age + 1, streak=streak))
        expired = tuple(item for item in aged if not item.activation or item.age >= self.tuning.max_age)
        self.items = [item for item in aged if item not in expired]
        return BufferResult(evicted=self.evict(), expired=expired)

    def clear(self) -> BufferResult:
        removed, self.items = tuple(self.items), []
        return BufferResult(removed=removed)

    def evict(self) -> tuple[Item, ...]:
        """Drop the weakest items until the rest fit. Dropping one can break a chunk, and so cost a slot."""
        evicted = []
        while len(self.items) > self.capacity:
            evicted.append(min(self.items, key=lambda item: item.activation))
            self.items.remove(evicted[-1])
        return tuple(evicted)

    def _swap(self, old: Item, new: Item) -> BufferResult:
        self.items[self.items.index(old)] = new
        return BufferResult(new, self.evict())


def choose(choices: type[_Choice], value: str, name: str) -> _Choice:
    try:
        return choices(value)
    except ValueError:
        raise InvalidInput(f"{name} cannot be {quoted(value)}. Use one of: {', '.join(choices)}.") from None


def _checked(value: object, name: str, limit: int) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InvalidInput(f"An item's {name} must be text that is not blank.")
    if len(value) > limit:
        raise LimitExceeded(
            f"An item's {name} is limited to {limit:,} characters, not {len(value):,}. Shorten it."
        )
    return accept(value, f"The item's {name}")


def _checked_tags(tags: object) -> tuple[str, ...]:
    if isinstance(tags, str | bytes) or not isinstance(tags, Iterable):
        raise InvalidInput('tags must be a list of texts, such as ["today"].')
    given = list(tags)
    if len(given) > limits.ITEM_TAGS:
        raise LimitExceeded(f"An item is limited to {limits.ITEM_TAGS} tags, not {len(given):,}. Use fewer.")
    return tuple(dict.fromkeys(_checked(tag, "tag", limits.TAG_CHARACTERS).strip() for tag in given))
