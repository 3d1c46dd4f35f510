"""A buffer laid out as slots, one above the other, with arcs that join the items that interfere."""

from dataclasses import dataclass
from string import ascii_uppercase

from memory.core.buffer.kinds import BufferType
from memory.core.buffer.model import Buffer, Item, Pair

_ROW = 10  # the height of a slot, in the arcs' own units


@dataclass(frozen=True)
class Slot:
    letter: str
    from_chunk: bool
    item: Item | None = None
    matches: bool = True
    candidate: bool = False
    ticks_left: int = 0


@dataclass(frozen=True)
class Arc:
    pair: Pair
    letters: tuple[str, str]
    path: str


@dataclass(frozen=True)
class Picture:
    slots: list[Slot]
    arcs: list[Arc]
    tags: list[str]
    matching: int

    @property
    def height(self) -> int:
        return _ROW * len(self.slots)

    @property
    def interfering(self) -> set[str]:
        """The letters of the items that are in a pair."""
        return {letter for arc in self.arcs for letter in arc.letters}


def picture(buffer: Buffer, buffer_type: BufferType | None, tag: str) -> Picture:
    candidates = buffer.candidates
    base = buffer.tuning.slots
    slots = [
        Slot(
            letter=ascii_uppercase[row],
            from_chunk=row >= base,
            item=item,
            matches=buffer_type in (None, item.buffer_type) and (not tag or tag in item.tags),
            candidate=item in candidates,
            ticks_left=buffer.ticks_left(item),
        )
        for row, item in enumerate(buffer.items)
    ]
    matching = sum(slot.matches for slot in slots)
    slots += [Slot(ascii_uppercase[row], row >= base) for row in range(len(slots), buffer.capacity)]
    arcs = []
    for pair in buffer.pairs:
        upper, lower = buffer.items.index(pair.first), buffer.items.index(pair.second)
        top, bottom = (row * _ROW + _ROW // 2 for row in (upper, lower))
        bulge = max(-25, 35 - 10 * (lower - upper))  # a longer arc swings wider, so that arcs stay apart
        path = f"M100 {top} C{bulge} {top} {bulge} {bottom} 100 {bottom}"
        arcs.append(Arc(pair, (ascii_uppercase[upper], ascii_uppercase[lower]), path))
    return Picture(slots, arcs, sorted({tag for item in buffer.items for tag in item.tags}), matching)
