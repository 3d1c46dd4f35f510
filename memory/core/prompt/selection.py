"""The lines for a turn: the standing ones, the best matches with what outdates them, and then others."""

import math
from dataclasses import replace
from statistics import median

from memory.core.prompt import excerpt, long_facts, newer_facts
from memory.core.prompt.basket import Basket
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import Chosen, Cut, Split, warnings_within
from memory.core.prompt.newer_facts import NewerFacts, Pair
from memory.core.prompt.standing import Standing, standing_of
from memory.core.recall.conversation import ConversationRanking
from memory.core.recall.cue import Cue
from memory.core.recall.ranking import FactIndex, index_of

FROM_THE_TOP = "Fills spare room, from the top of the file"
CONTEXT = "Belongs with a recalled line"
WRITTEN_SINCE = "Fills spare room, and is newer than the best match"
NEWER = "Newer than a recalled line on the same subject"

_BEST_MATCHES = 2  # these also bring newer facts that are only likely to be on their subject
_LIKELY_PART = 8  # such facts and their notes take at most an eighth of the room
_SHORT_PAIR = 32  # or this many tokens, which is enough for one short fact and its note
_MOST_MISSES = 50  # after so many facts that did not fit, the rest are too poor a match to try
_SHORTEST_EXCERPT = 40  # tokens, if there is room for that many


def chosen(text: str, whole: Cut, counter: TokenCounter, cue: Cue, heading: str) -> Cut | None:
    """The memory as a turn with this cue gets it. None if the limit is too small for any line."""
    index = index_of(text)
    standing = standing_of(text, whole.limit, counter, heading)
    count = len(index.shape.lines)
    room = whole.limit - standing.tokens
    for warning in warnings_within(whole.limit, count, counter):
        frame = counter.count(f"{heading}\n{warning.worded(count)}\n")
        if frame <= room:
            break
    else:
        return None
    choice = _Choice(index, cue, standing, Basket(index.shape, counter, room - frame))
    choice.add_best()
    choice.add_written_since()
    choice.add_from_the_top()

    # Lines may cost more together than apart, so the finished texts are counted.
    while choice.basket.taken or standing.lines:
        if laid_out := choice.laid_out():
            lines, body, recalled_body = laid_out
            ending = f"{warning.worded(count - len(lines))}\n"
            section = f"{heading}\n{body}{ending}"
            recalled = f"{heading}\n{recalled_body}{ending}"
            tokens = counter.count(section)
            if tokens <= whole.limit and counter.count(recalled) <= room:
                split = Split.of(standing, recalled)
                return replace(choice.as_cut(lines, whole), text=section, tokens=tokens, split=split)
        if not choice.basket.taken:
            break
        choice.basket.taken.pop()
    return None


def matching(text: str, whole: Cut, counter: TokenCounter, cue: Cue, limit: int) -> Cut:
    """Only the facts that match, within `limit` tokens, with no heading and no warning."""
    index = index_of(text)
    choice = _Choice(index, cue, Standing(), Basket(index.shape, counter, limit))
    choice.add_best(only_matches=True)
    while True:
        if laid_out := choice.laid_out():
            lines, found, _ = laid_out
            if (tokens := counter.count(found)) <= limit:
                return replace(choice.as_cut(lines, whole), text=found, tokens=tokens)
        choice.basket.taken.pop()


class _Choice:
    """The facts that are recalled beside the standing ones."""

    def __init__(self, index: FactIndex, cue: Cue, standing: Standing, basket: Basket) -> None:
        self.index = index
        self.cue = cue
        self.standing = standing
        self.basket = basket
        self.ranking = ConversationRanking(index, cue)
        self.newer = NewerFacts(index, cue)
        self.whole_room = basket.room
        self.room_for_likely = max(basket.room // _LIKELY_PART, _SHORT_PAIR)
        self.held_back: set[int] = set()  # the facts that are left out because a newer one did not fit
        self.notes: dict[Pair, str] = {}

    def add_best(self, *, only_matches: bool = False) -> None:
        order = list(self.ranking.matches if only_matches else self.ranking.best_first())
        for place in order[:_BEST_MATCHES]:
            self._add_match(place, newer_facts.LIKELY)
        for place, fact in enumerate(self.index.ranked if self.standing.lines else ()):
            if fact.lines[0] in self.standing.lines:
                self._add_newer(place, newer_facts.SURE)
        misses = 0
        for place in order[_BEST_MATCHES:]:
            misses += not self._add_match(place, newer_facts.SURE)
            if misses == _MOST_MISSES:
                break

    def add_written_since(self) -> None:
        """A changed fact may share no word with its old line, so later lines get half of any spare room."""
        best = next(iter(self.ranking.matches), None)
        if best is None or self.basket.room < _SHORT_PAIR:
            return
        kept_free = self.basket.room // 2
        for place in self.newer.all_since(best):
            if self.basket.room <= kept_free or not self._add(place, WRITTEN_SINCE, newer_facts.SURE):
                break

    def add_from_the_top(self) -> None:
        """Beside a match, the longer half of the facts comes last, so that the room holds more of them."""
        lengths = [len(fact.text) for fact in self.index.ranked]
        longest = median(lengths) if self.ranking.matches else math.inf
        for place in sorted(range(len(lengths)), key=lambda place: lengths[place] > longest):
            if not self._add(place, FROM_THE_TOP, newer_facts.SURE):
                break

    def _add_match(self, place: int, least_closeness: float) -> bool:
        """Take a match. If it is too long to arrive whole in any prompt, take an excerpt of it."""
        basket = self.basket
        fact = self.index.ranked[place]
        reason = self.ranking.reason(place)
        if self._add(place, reason, least_closeness):
            return True
        if not self.ranking.is_wanted(place) or basket.cost_alone(fact) <= self.whole_room:
            return False
        left = basket.room - basket.cost_to_add(fact.context)
        room = min(left, max(left // 2, _SHORTEST_EXCERPT))  # half is kept for other matches
        line = long_facts.excerpt_of(basket.shape, fact, self.cue.message, basket.counter, room)
        return bool(line) and basket.add(fact, reason, line)

    def _add(self, place: int, reason: str, least_closeness: float) -> bool:
        """Take a fact after the newer ones that it brings. If room is short, it is the one left out."""
        fact = self.index.ranked[place]
        if place in self.held_back or not (self._has(place) or self.basket.has_room_for([fact])):
            return False
        if not self._add_newer(place, least_closeness):
            self.held_back.add(place)
            return False
        return self._take(place, reason)

    def _add_newer(self, place: int, least_closeness: float) -> bool:
        """Take the newer facts that one brings, and their notes. False if there is no room for them."""
        basket = self.basket
        for other, closeness in self.newer.of(place, least_closeness):
            pair = self.newer.in_order(place, other)
            fact = self.index.ranked[other]
            if pair in self.notes or basket.cost_alone(fact) > self.whole_room:
                continue
            note = self.newer.note(pair)
            note_cost = basket.counter.count(f"{note}\n")
            if closeness < newer_facts.SURE:
                cost = note_cost + (0 if self._has(other) else basket.cost_to_add(fact.lines))
                if cost > self.room_for_likely:
                    continue
                self.room_for_likely -= cost
            if not self._take(other, NEWER) or note_cost > basket.room:
                return False
            basket.room -= note_cost
            self.notes[pair] = note
        return True

    def _has(self, place: int) -> bool:
        fact = self.index.ranked[place]
        return fact.lines[0] in self.standing.lines or self.basket.has(fact)

    def _take(self, place: int, reason: str) -> bool:
        return self._has(place) or self.basket.add(self.index.ranked[place], reason)

    def laid_out(self) -> tuple[set[int], str, str] | None:
        """The lines that arrive whole, the text of all that arrives, and that of the recalled part.

        None if an excerpt would give a line another parent.
        """
        shape = self.index.shape
        lines, recalled = excerpt.in_two_parts(shape, self.standing.lines, self.basket.lines)
        excerpts = {each.fact.lines: each.excerpt for each in self.basket.taken if each.excerpt}
        rows = excerpt.rows_with_excerpts(shape, lines, excerpts)
        recalled_rows = excerpt.rows_with_excerpts(shape, recalled, excerpts)
        if rows is None or recalled_rows is None:
            return None
        whole = lines.difference(*excerpts)
        notes = [
            (None, note)
            for pair, note in self.notes.items()
            if all(self.index.ranked[place].lines[0] in whole for place in pair)
        ]
        return whole, excerpt.text_of([*rows, *notes]), excerpt.text_of([*recalled_rows, *notes])

    def as_cut(self, lines: set[int], whole: Cut) -> Cut:
        reasons = dict.fromkeys(lines, CONTEXT)
        excerpts = []
        for fact, reason, line in reversed([*self.standing.taken, *self.basket.taken]):
            if line:
                excerpts.append((fact.lines[0] + 1, line))
            else:
                reasons |= dict.fromkeys(fact.lines, reason)
        arrived = lines.union(number - 1 for number, _ in excerpts)
        first_lines = ((self.index.ranked[place].lines[0], place) for place in self.ranking.matches)
        choice = Chosen(
            reasons=tuple((line + 1, reasons[line]) for line in sorted(reasons)),
            uses_meaning=self.ranking.uses_meaning,
            matches=tuple(
                (line + 1, self.ranking.reason(place)) for line, place in first_lines if line in arrived
            ),
            match_count=len(self.ranking.matches),
            excerpts=tuple(sorted(excerpts)),
            active=self.ranking.active,
        )
        return replace(whole.with_only(lines, self.index.shape.lines), choice=choice)
