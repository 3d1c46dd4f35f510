"""What became of each line between two texts: kept, edited, moved, removed or added."""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from memory.core.markdown.lines import has_words

_SIMILAR = 50  # percent
_MOST_LCS_CELLS = 200_000_000  # one bit each
_MOST_SCORED_PAIRS = 10_000

_Pairs = list[tuple[int, int]]


@dataclass(frozen=True)
class Alignment:
    """Each maps an old line's index to a new line's. Lines in none were removed or added."""

    kept: dict[int, int]
    edited: dict[int, int]
    moved: dict[int, int]


def align(old: Sequence[str], new: Sequence[str]) -> Alignment:
    kept = common(old, new)
    gaps = [gap for gap in gaps_between(kept, len(old), len(new)) if gap[0] or gap[1]]

    arrivals: dict[str, deque[int]] = {}
    for _, added in gaps:
        for j in added:
            if has_words(new[j]):
                arrivals.setdefault(new[j], deque()).append(j)
    moved = {i: arrivals[old[i]].popleft() for removed, _ in gaps for i in removed if arrivals.get(old[i])}

    _move_neighbours(old, new, dict(kept), moved)

    targets = set(moved.values())
    edited: dict[int, int] = {}
    for removed, added in gaps:
        before = [i for i in removed if i not in moved and old[i].strip()]
        after = [j for j in added if j not in targets and new[j].strip()]
        for x, y in _edits([old[i] for i in before], [new[j] for j in after]):
            edited[before[x]] = after[y]
    return Alignment(dict(kept), edited, moved)


def is_similar(old: str, new: str) -> bool:
    return fuzz.ratio(old[:500], new[:500]) >= _SIMILAR


def common(old: Sequence[str], new: Sequence[str]) -> _Pairs:
    """Equal items in the same order. Unique ones anchor the search, which keeps it near linear."""
    anchors = _anchors(old, new)
    pairs = list(anchors)
    for before, after in gaps_between(anchors, len(old), len(new)):
        if before and after:
            found = _subsequence(old[before.start : before.stop], new[after.start : after.stop])
            pairs += [(before.start + i, after.start + j) for i, j in found]
    return sorted(pairs)


def gaps_between(pairs: _Pairs, old_length: int, new_length: int) -> Iterator[tuple[range, range]]:
    """The stretch of each side before each pair, and after the last."""
    for (i, j), (next_i, next_j) in pairwise([(-1, -1), *pairs, (old_length, new_length)]):
        yield range(i + 1, next_i), range(j + 1, next_j)


def _move_neighbours(
    old: Sequence[str], new: Sequence[str], kept: dict[int, int], moved: dict[int, int]
) -> None:
    """A fence or a blank says nothing by itself, so it has moved only if the line beside it has."""
    taken = {*kept.values(), *moved.values()}
    for start, target in list(moved.items()):
        for step in (1, -1):
            i, j = start + step, target + step
            while 0 <= i < len(old) and 0 <= j < len(new) and old[i] == new[j]:
                if i in kept or i in moved or j in taken:
                    break
                moved[i] = j
                taken.add(j)
                i, j = i + step, j + step


def _anchors(old: Sequence[str], new: Sequence[str]) -> _Pairs:
    """The longest ordered run among the items that each side has exactly once."""
    in_old, in_new = Counter(old), Counter(new)
    place = {item: j for j, item in enumerate(new) if in_new[item] == 1 == in_old[item] and item.strip()}
    candidates = [(i, place[item]) for i, item in enumerate(old) if item in place]
    ends: list[int] = []
    lengths = []
    for _, j in candidates:
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    run: _Pairs = []
    for pair, length in zip(reversed(candidates), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def _subsequence(old: Sequence[str], new: Sequence[str]) -> _Pairs:
    if len(old) * len(new) > _MOST_LCS_CELLS:
        # Too large to solve at once. Halves can miss a match at the seam, but are never wrong.
        i, j = len(old) // 2, len(new) // 2
        return _subsequence(old[:i], new[:j]) + [(i + x, j + y) for x, y in _subsequence(old[i:], new[j:])]
    numbers: dict[str, int] = {}
    first, second = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (old, new))
    blocks = Indel.editops(first, second).as_matching_blocks()
    return [(block.a + step, block.b + step) for block in blocks for step in range(block.size)]


def _edits(old: list[str], new: list[str]) -> _Pairs:
    """Pair replaced lines with their replacements: the similar ones first, then the rest in order."""
    similar: _Pairs = []
    if 0 < len(old) * len(new) <= _MOST_SCORED_PAIRS:
        scored = sorted(
            (-score, abs(i - j), i, j)
            for i, before in enumerate(old)
            for j, after in enumerate(new)
            if _kind(before) == _kind(after)
            and (score := fuzz.ratio(before[:500], after[:500], score_cutoff=_SIMILAR))
        )
        for _, _, i, j in scored:
            at = bisect_left(similar, (i, j))
            follows = at == 0 or (similar[at - 1][0] < i and similar[at - 1][1] < j)
            if follows and (at == len(similar) or (i < similar[at][0] and j < similar[at][1])):
                similar.insert(at, (i, j))
    in_order = [
        (i, j)
        for before, after in gaps_between(similar, len(old), len(new))
        for i, j in zip(before, after, strict=False)
        if _kind(old[i]) == _kind(new[j])  # a fact that replaces a hint is not an edit of it
    ]
    return similar + in_order


def _kind(line: str) -> str:
    start = line.lstrip()
    return "comment" if start.startswith("<!--") else "heading" if start.startswith(("# ", "##")) else "text"
