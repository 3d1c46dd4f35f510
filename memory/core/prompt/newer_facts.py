"""Finding the later facts that may outdate a recalled one, and the note that tells a model which is newer."""

import re
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from memory.core.markdown.blocks import LineKind
from memory.core.recall.cue import Cue
from memory.core.recall.facts import Fact
from memory.core.recall.ranking import FactIndex
from memory.core.recall.related import Related, RelatedFacts
from memory.core.recall.words import bare_terms

# How far a later fact must stand out in its closeness, in standard deviations. Many facts have a likely
# neighbour and few have a sure one, so only the best matches of a message can afford to bring the first kind.
LIKELY = 3.0
SURE = 5.5

# A model may retype a note with other quotes, or with a full stop.
_NOTE = re.compile(r"\W*\[[“\"].{1,80}[”\"] (?:is|may be) newer than [“\"].{1,80}[”\"]\.?\]\s*")
_QUOTED_CHARACTERS = 30
_ABOUT_AS_CLOSE = 0.85


class Pair(NamedTuple):
    """Two facts, by their place in `FactIndex.ranked`."""

    older: int
    newer: int


def is_note(line: str) -> bool:
    return bool(_NOTE.fullmatch(line))


class NewerFacts:
    def __init__(self, index: FactIndex, cue: Cue) -> None:
        self._index = index
        self._cue = cue
        self._related = RelatedFacts(index)

    def of(self, place: int, least: float) -> list[Related]:
        """Of the close facts that may have been written after this one, the closest and the newest.

        A fact may have changed more than once.
        """
        close = [each for each in self._related.to(place) if each.closeness >= least]
        later = [each for each in close if self._may_outdate(each.place, place)]
        if not later:
            return []
        about_as_close = [each for each in later if each.closeness >= _ABOUT_AS_CLOSE * later[0].closeness]
        newest = max(about_as_close, key=lambda each: self._age(each.place))
        return list(dict.fromkeys([later[0], newest]))

    def all_since(self, place: int) -> list[int]:
        """The facts that were written after this one, the newest first. Those of its own section lead."""
        facts = self._index.ranked
        newest_first = sorted(range(len(facts)), key=self._age, reverse=True)
        since = newest_first[: newest_first.index(place)]
        return sorted(since, key=lambda other: facts[other].path != facts[place].path)

    def in_order(self, one: int, other: int) -> Pair:
        return Pair(*sorted((one, other), key=self._age))

    def note(self, pair: Pair) -> str:
        older, newer = (self._index.ranked[place] for place in pair)
        is_a_guess = older.path != newer.path and self._written(pair.older) == self._written(pair.newer)
        verb = "may be" if is_a_guess else "is"
        return f"[“{_name_of(newer, older)}” {verb} newer than “{_name_of(older, newer)}”]"

    def _may_outdate(self, place: int, old: int) -> bool:
        one, other = self._index.ranked[place], self._index.ranked[old]
        if one.text == other.text or one.lines[0] in other.context or other.lines[0] in one.context:
            return False
        is_elsewhere = one.path != other.path
        if is_elsewhere and (self._is_named(old, but_not=place) or self._is_named(place, but_not=old)):
            return False
        if self._written(place) != self._written(old):
            return self._written(place) > self._written(old)
        if self._are_rows_on_different_subjects(one, other):
            return False
        return place > old or is_elsewhere  # a section grows at its end, but any section may grow

    def _are_rows_on_different_subjects(self, one: Fact, other: Fact) -> bool:
        """A table's rows all look alike, and the first cell says what each is about."""
        if any(self._index.shape.kinds[fact.lines[0]] is not LineKind.ROW for fact in (one, other)):
            return False
        return len({fact.text.removeprefix("|").split("|")[0].strip() for fact in (one, other)}) > 1

    def _is_named(self, place: int, but_not: int) -> bool:
        """Whether the message names a parent of one fact only. What it asks about Ann is not about Bob."""
        named = self._message_terms.intersection(bare_terms(self._index.ranked[place].path))
        return bool(named) and named.isdisjoint(bare_terms(self._index.texts[but_not]))

    def _age(self, place: int) -> tuple[int, int]:
        """Sorts the oldest first: by the history, and where that does not tell, by place in the file."""
        return self._written(place), place

    def _written(self, place: int) -> int:
        key = self._index.shape.fact_keys[self._index.ranked[place].lines[0]]
        return self._order.get(key, 0)

    @cached_property
    def _order(self) -> dict[str, int]:
        return self._cue.written_order()

    @cached_property
    def _message_terms(self) -> set[str]:
        return set(bare_terms(self._cue.message))


def _name_of(fact: Fact, other: Fact) -> str:
    """A few words that tell a fact from the other. Parents that differ are named: they may be people."""
    words = fact.text.split()
    shared = _shared_words(fact.text, other.text)
    differs_late = len(" ".join(words[: shared + 1])) > _QUOTED_CHARACTERS
    name = f"…{_shortened(words[shared - 1 :])}" if differs_late and shared > 1 else _shortened(words)
    parents = fact.path.split()[_shared_words(fact.path, other.path) :]
    return f"{_shortened(parents)}: {name}" if parents else name


def _shared_words(text: str, other: str) -> int:
    """How many words both start with."""
    pairs = zip(text.split(), other.split(), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _shortened(words: list[str]) -> str:
    text = " ".join(words)
    if len(text) <= _QUOTED_CHARACTERS:
        return text
    return text[: _QUOTED_CHARACTERS + 1].rsplit(" ", 1)[0] + "…"
