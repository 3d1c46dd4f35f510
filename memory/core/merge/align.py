"""Aligns two sequences. This module knows nothing about markdown."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from rapidfuzz.distance import Indel

_MOST_LCS_CELLS = 200_000_000  # each cell takes one bit

Pairs = list[tuple[int, int]]


def common(old: Sequence[str], new: Sequence[str]) -> Pairs:
    """Index pairs of a common subsequence. Unique items anchor the search, which keeps it nearly linear."""
    in_old, in_new = Counter(old), Counter(new)
    place = {item: j for j, item in enumerate(new) if in_new[item] == 1 == in_old[item] and item.strip()}
    anchors = in_order([(i, place[item]) for i, item in enumerate(old) if item in place])
    pairs = list(anchors)
    for before, after in gaps_between(anchors, len(old), len(new)):
        if before and after:
            found = _subsequence(old[before.start : before.stop], new[after.start : after.stop])
            pairs += [(before.start + i, after.start + j) for i, j in found]
    return sorted(pairs)


def in_order(pairs: Pairs) -> Pairs:
    """The longest subsequence of pairs whose second numbers increase. `pairs` is sorted by the first."""
    seconds = [j for _, j in pairs]
    if seconds == sorted(seconds):
        return pairs
    ends: list[int] = []  # for each length, the lowest last number of an increasing run that long
    lengths = []
    for j in seconds:
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    run: Pairs = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def gaps_between(pairs: Pairs, old_length: int, new_length: int) -> Iterator[tuple[range, range]]:
    """The unpaired ranges of both sides before each pair, and after the last pair."""
    for (i, j), (next_i, next_j) in pairwise([(-1, -1), *pairs, (old_length, new_length)]):
        yield range(i + 1, next_i), range(j + 1, next_j)


def _subsequence(old: Sequence[str], new: Sequence[str]) -> Pairs:
    if len(old) * len(new) > _MOST_LCS_CELLS:
        # This is too large to solve at once. Solving each half may miss a match, but never gives a wrong one.
        i, j = len(old) // 2, len(new) // 2
        return _subsequence(old[:i], new[:j]) + [(i + x, j + y) for x, y in _subsequence(old[i:], new[j:])]
    numbers: dict[str, int] = {}
    first, second = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (old, new))
    blocks = Indel.editops(first, second).as_matching_blocks()
    return [(block.a + step, block.b + step) for block in blocks for step in range(block.size)]
