"""Line-based deltas, which store a text as its difference from a base. A migration writes this format too.

A delta holds whole lines in plain text, so any phrase in a text is also stored, byte for byte, in some delta
or whole text. Replacing the phrase there replaces it in every text that is built from that row.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

MOST_BURDEN = 1_000_000

_MIN_BURDEN = 5_000  # so that a chain has at most 200 deltas
_RUN_SIZE = 12  # about how many characters a run takes as JSON

Run = int | Sequence[int]  # a count of the delta's own lines, or a (start, stop) range of the base's
_T = TypeVar("_T")


@dataclass(frozen=True)
class Delta:
    lines: str  # the lines that the base lacks
    runs: Sequence[Run]

    @classmethod
    def between(cls, base: str, text: str) -> "Delta":
        """The delta from `base` to `text`. It takes linear time, and so is not always the smallest."""
        old, new = base.split("\n"), text.split("\n")
        start = _common_prefix_length(old, new)
        end = _common_prefix_length(old[start:][::-1], new[start:][::-1])
        places = {old[index]: index for index in range(start, len(old) - end)}
        own: list[str] = []
        runs: list[int | list[int]] = [[0, start]] if start else []
        for index in range(start, len(new) - end):
            line = new[index]
            place = places.get(line)
            last = runs[-1] if runs else None
            if isinstance(last, list) and last[1] < len(old) and old[last[1]] == line:
                last[1] += 1
            elif place is not None and (
                len(line) > _RUN_SIZE or old[place : place + 3] == new[index : index + 3]
            ):
                runs.append([place, place + 1])
            elif isinstance(last, int):
                own.append(line)
                runs[-1] = last + 1
            else:
                own.append(line)
                runs.append(1)
        if end:
            runs.append([len(old) - end, len(old)])
        return cls("\n".join(own), runs)

    @property
    def size(self) -> int:
        return len(self.lines) + _RUN_SIZE * len(self.runs)

    @property
    def burden(self) -> int:
        """The cost that this delta adds to rebuilding any text whose chain includes it."""
        return max(self.size, _MIN_BURDEN)

    def is_worth_it(self, size_now: int, burden: int = 0) -> bool:
        """Whether storing this delta saves space, without making a chain of deltas too costly to rebuild.

        `size_now` is the size of the text as it is stored now. `burden` is that of the deltas built on the
        text.
        """
        return self.size < size_now and burden + self.burden <= MOST_BURDEN

    def text_from(self, base: str) -> str:
        return "\n".join(self.lines_from(base.split("\n")))

    def lines_from(self, base: list[str] | None) -> list[str]:
        """The lines of the text. With no base, this delta holds the whole text."""
        own = self.lines.split("\n")
        if base is None:
            return own
        lines: list[str] = []
        for is_own, start, stop in self._spans():
            lines += (own if is_own else base)[start:stop]
        return lines

    def hits_from(self, phrase: str, base: int | None) -> int:
        """A bit mask of the lines that contain the phrase, computed from the base's mask."""
        own = 0
        if phrase in self.lines:
            own = int("".join("01"[phrase in line] for line in reversed(self.lines.split("\n"))), 2)
        if base is None or not (own or base):
            return own
        hits = count = 0
        for is_own, start, stop in self._spans():
            hits |= ((own if is_own else base) >> start & (1 << stop - start) - 1) << count
            count += stop - start
        return hits

    def _spans(self) -> Iterator[tuple[bool, int, int]]:
        taken = 0
        for run in self.runs:
            if isinstance(run, int):
                yield True, taken, taken + run
                taken += run
            else:
                yield False, run[0], run[1]


Family = Mapping[int, tuple[int | None, Delta]]  # for each text's key, its base's key and its delta


def unfold(family: Family, step: Callable[[Delta, _T | None], _T]) -> Iterator[tuple[int, _T]]:
    """Compute a value for each text from its base's value, with one `step` for each delta."""
    made_from = defaultdict(list)
    for key, (base, _) in family.items():
        made_from[base].append(key)
    waiting: list[tuple[int, _T | None]] = [(key, None) for key in made_from[None]]
    while waiting:
        key, of_base = waiting.pop()
        own = step(family[key][1], of_base)
        yield key, own
        waiting += [(each, own) for each in made_from[key]]


def texts_of(family: Family, keys: Iterable[int]) -> Iterator[tuple[int, str]]:
    """Rebuild the texts with these keys, in no particular order."""
    wanted = set(keys)
    return ((key, "\n".join(lines)) for key, lines in unfold(family, Delta.lines_from) if key in wanted)


def containing(family: Family, phrase: str) -> set[int]:
    """The keys of the texts that have the phrase in a line. No text is rebuilt."""

    def step(delta: Delta, base: int | None) -> int:
        return delta.hits_from(phrase, base)

    return {key for key, hits in unfold(family, step) if hits}


def _common_prefix_length(first: list[str], second: list[str]) -> int:
    differing = (index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))
