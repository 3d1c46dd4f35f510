"""Okapi BM25, with its usual parameters."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

_K1 = 1.2
_B = 0.75


class Bm25:
    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        average = sum(map(len, documents)) / max(len(documents), 1) or 1
        self._postings: dict[str, dict[int, float]] = {}
        for number, document in enumerate(documents):
            damping = _K1 * (1 - _B + _B * len(document) / average)
            for term, count in Counter(document).items():
                self._postings.setdefault(term, {})[number] = count * (_K1 + 1) / (count + damping)
        self._rarity = {
            term: math.log(1 + (len(documents) - len(found) + 0.5) / (len(found) + 0.5))
            for term, found in self._postings.items()
        }

    def scores(self, terms: Iterable[str]) -> dict[int, float]:
        """By the number of each document that has one of the terms."""
        scores: dict[int, float] = defaultdict(float)
        for term in dict.fromkeys(terms):
            if term in self._postings:
                rarity = self._rarity[term]
                for number, weight in self._postings[term].items():
                    scores[number] += rarity * weight
        return scores

    def shared(self, terms: Iterable[str], number: int) -> list[str]:
        """Those of the terms that a document has, the rarest first."""
        found = [term for term in terms if number in self._postings.get(term, ())]
        return sorted(found, key=lambda term: -self._rarity[term])
