"""Ranking a memory's facts for a message, by words and, with a model, by meaning."""

import heapq
import math
from collections.abc import Collection
from typing import TYPE_CHECKING

from memory.core.buffer.model import Item
from memory.core.caches import by_text
from memory.core.markdown.outline import outline
from memory.core.messages import quoted
from memory.core.recall import embedder
from memory.core.recall.bm25 import Bm25, summed
from memory.core.recall.cue import Cue
from memory.core.recall.facts import facts_of
from memory.core.recall.words import bare_terms, is_day, is_reference, is_small_talk, terms

if TYPE_CHECKING:
    from memory.core.recall.onnx_model import Embedded

MATCHES = "Matches"
CLOSE_IN_MEANING = "Close in meaning"
FAINT = "Fills spare room, as the next closest match"

_WORDS_WEIGHT = 4  # of all the message's words, in standard deviations of meaning
_NEIGHBOUR_WEIGHT = 0.3
_FEEDBACK_FACTS = 3
_FEEDBACK_WEIGHT = 0.4
_FEEDBACK_CHARACTERS = 1_000
_FAINT_WEIGHT = 0.01
_LEAST_WORD_TRUST = 0.25
_MOST_FACTS_OF_A_REFERENCE = 3
_BUFFER_WEIGHT = 0.3  # of a fully active item, where a sure match has 1
_LEAST_SPREAD = 0.08  # of cosines. A smaller one is noise, which standardising would blow up
_UNRELATED = 0.2  # a cosine that texts with nothing in common often reach
_BEYOND_CHANCE = 0.3  # one that even the closest fact seldom reaches for nonsense
_SURE = 0.5
_NAMED_WORDS = 3
_LONG_FACT = 1_000  # characters


class FactIndex:
    """What is worked out once for a text. Get one from `index_of`."""

    def __init__(self, text: str) -> None:
        self.shape = outline(text)
        self.ranked = [fact for fact in facts_of(self.shape) if fact.text and not fact.is_frame]
        self.texts = [f"{fact.path}: {fact.text}" if fact.path else fact.text for fact in self.ranked]
        self.words = Bm25([bare_terms(each) for each in self.texts])


@by_text
def index_of(text: str) -> FactIndex:
    return FactIndex(text)


class Ranking:
    """Facts are named by their place in `FactIndex.ranked`. Of equals, the later counts as the newer."""

    def __init__(self, index: FactIndex, cue: Cue) -> None:
        self._index = index
        message = "" if is_small_talk(cue.message) else cue.message
        self._words = dict(terms(message))
        self._by_term = index.words.scores_by_term(self._words)
        self._by_words = summed(self._by_term.values())

        embedded = embedder.embedded(index.texts)
        self.uses_meaning = embedded is not None
        cosines = embedded.to_message(message) if embedded and message.strip() else []
        # A cosine is exactly 0 if the message or the fact is in a script that the model does not know.
        by_meaning = {place: cosine for place, cosine in enumerate(cosines) if cosine}
        if embedded and by_meaning:
            scores = _with_meaning(self._word_scores(), by_meaning, embedded)
        else:
            scores = _without_meaning(self._word_scores(), self._by_words, index)

        strengths = self._match_strengths(cosines)
        # The best fact gets the strength of the best match, so that a buffer's item outweighs a poor match.
        best = max(scores.values(), default=0)
        scale = max([_FAINT_WEIGHT, *strengths.values()]) / best if best > 0 else 1
        scores = {place: score * scale for place, score in scores.items()}
        for place in self._named_facts() | self._long_facts_with_most_words():
            scores[place] = max(scores[place], 0) + 1

        self._cues: dict[int, tuple[float, Item]] = {}
        for item in cue.items:
            self._add_cue(item)
        for place, (score, _) in self._cues.items():
            scores[place] = max(scores.get(place, 0), 0) + score
        self._order = sorted(scores, key=lambda place: (scores[place], place), reverse=True)
        # What the message itself matches, best first, with its strength. "Yes, do that" matches nothing.
        self.matches = {place: strengths[place] for place in self._order if place in strengths}

    def best_first(self) -> list[int]:
        """The order in which to fill a prompt. It also has the buffer's cues, and what is faintly close."""
        return self._order

    def strength(self, place: int) -> float:
        """How surely the message is about a fact, from 0 to 1. It can be compared between messages."""
        return self.matches.get(place, 0)

    def reason(self, place: int) -> str:
        """Why a fact is recalled. This quotes the message, so it may be shown but never stored."""
        if place in self._by_words:
            shared = [term for term, scores in self._by_term.items() if place in scores]
            shared.sort(key=lambda term: self._by_term[term][place], reverse=True)
            words = list(dict.fromkeys(self._words[term] for term in shared))
            return f"{MATCHES} {', '.join(map(quoted, words[:_NAMED_WORDS]))}"
        if place in self.matches:
            return CLOSE_IN_MEANING
        if place in self._cues:
            return f"Related to {quoted(self._cues[place][1].content)} in the buffer"
        return FAINT

    def _word_scores(self) -> dict[int, float]:
        """BM25 over the length of the message as a vector, so that one word counts less in a long message."""
        facts = self._index.ranked
        length = math.hypot(*map(self._index.words.rarity, self._words))
        own = {place: _WORDS_WEIGHT * score / length for place, score in self._by_words.items()}
        # Facts that stand together tend to be about one thing, so each gains from its better neighbour.
        gains: dict[int, float] = {}
        for place, score in own.items():
            for neighbour in (place - 1, place + 1):
                if 0 <= neighbour < len(facts) and facts[neighbour].path == facts[place].path:
                    gains[neighbour] = max(gains.get(neighbour, 0), _NEIGHBOUR_WEIGHT * score)
        return summed([own, gains])

    def _named_facts(self) -> set[int]:
        """The facts with a date or a rare number from the message. A model cannot tell those apart."""
        named: set[int] = set()
        for term, facts in self._by_term.items():
            if is_day(term) or (is_reference(term) and len(facts) <= _MOST_FACTS_OF_A_REFERENCE):
                named.update(facts)
        return named

    def _long_facts_with_most_words(self) -> set[int]:
        """The long facts that have more of the message's words, weighted by rarity, than any shorter fact.

        Both scores fail such a fact: BM25 divides by its length, and a model reads only its start.
        """
        long = {place for place in self._by_words if len(self._index.ranked[place].text) > _LONG_FACT}
        if not long:
            return set()
        rarity = self._index.words.rarity
        covered = summed([dict.fromkeys(facts, rarity(term)) for term, facts in self._by_term.items()])
        most_of_others = max((score for place, score in covered.items() if place not in long), default=0)
        best = max(covered[place] for place in long)
        return {place for place in long if covered[place] == best > most_of_others}

    def _match_strengths(self, cosines: list[float]) -> dict[int, float]:
        rare_word = self._index.words.rare_word_score
        strengths = {place: min(1, score / rare_word) for place, score in self._by_words.items()}
        if max(cosines, default=0) >= _BEYOND_CHANCE:
            for place, cosine in enumerate(cosines):
                if cosine > _UNRELATED:
                    by_meaning = min(1, (cosine - _UNRELATED) / (_SURE - _UNRELATED))
                    strengths[place] = max(by_meaning, strengths.get(place, 0))
        return strengths

    def _add_cue(self, item: Item) -> None:
        """Only a fact's strongest cue counts, so that a full buffer does not outweigh the message."""
        scores = self._index.words.scores(bare_terms(item.content))
        weight = _BUFFER_WEIGHT * float(item.activation) / max(scores.values(), default=1)
        for place, score in scores.items():
            if place not in self._cues or weight * score > self._cues[place][0]:
                self._cues[place] = (weight * score, item)


def _with_meaning(
    word_scores: dict[int, float], cosines: dict[int, float], embedded: "Embedded"
) -> dict[int, float]:
    """Adds how far each fact stands out in its closeness to the message, and to the facts that match best.

    The second is relevance feedback: the lines on restaurants that a question finds lead on to an allergy.
    """
    # A word counts for less in a fact that the model finds unrelated, where it likely has another sense.
    word_scores = {
        place: score * min(1, max(_LEAST_WORD_TRUST, cosines.get(place, 1) / _BEYOND_CHANCE))
        for place, score in word_scores.items()
    }
    first = summed([word_scores, _standardised(cosines)])
    topic = embedded.to_topic_of(heapq.nlargest(_FEEDBACK_FACTS, cosines, key=first.__getitem__))
    closeness = {place: cosine + _FEEDBACK_WEIGHT * topic[place] for place, cosine in cosines.items()}
    return summed([word_scores, _standardised(closeness)])


def _without_meaning(
    word_scores: dict[int, float], matched: Collection[int], index: FactIndex
) -> dict[int, float]:
    """Adds relevance feedback by words. Facts that have no word of the message stay behind those that do."""
    best = heapq.nlargest(_FEEDBACK_FACTS, matched, key=lambda place: (word_scores[place], place))
    parts = [word_scores]
    for source in best:
        alike = index.words.exact_scores(bare_terms(index.texts[source][:_FEEDBACK_CHARACTERS]))
        weight = word_scores[source] / len(best) / max(alike.values(), default=1)
        parts.append({place: weight * score for place, score in alike.items()})
    return {
        place: score if place in matched else _FAINT_WEIGHT * score for place, score in summed(parts).items()
    }


def _standardised(cosines: dict[int, float]) -> dict[int, float]:
    mean = sum(cosines.values()) / len(cosines)
    spread = math.sqrt(sum((cosine - mean) ** 2 for cosine in cosines.values()) / len(cosines))
    spread = max(spread, _LEAST_SPREAD)
    return {place: (cosine - mean) / spread for place, cosine in cosines.items()}
