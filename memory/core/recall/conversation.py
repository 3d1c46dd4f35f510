"""Ranking for a conversation: what the message matches, together with the lines that are still active."""

from memory.core.caches import by_text
from memory.core.recall import active_lines
from memory.core.recall.active_lines import ActiveLine, Signatures
from memory.core.recall.cue import Cue
from memory.core.recall.ranking import FactIndex, Ranking, index_of

STILL_ACTIVE = "An earlier message matched it"

_MOST_MATCHES = 5  # that one message makes active
_MOST_WEIGHED = 60  # a match that is ranked lower than this is weaker than any active line
_HALF_AT = 2  # a match gets half of its strength if this many rank above it
_LEAST_FOR_THE_BEST = 0.3  # so that even a weak best match, such as a long fact, lasts three more turns
_ACTIVE_WEIGHT = 0.3  # of an active line against a new match, so that a new subject comes first


class ConversationRanking(Ranking):
    """The message's own order is never changed. An active line goes in after the matches that beat it."""

    def __init__(self, index: FactIndex, cue: Cue) -> None:
        super().__init__(index, cue)
        self._signatures = _signatures_of(index.shape.text)
        lines = cue.active
        for message in cue.earlier:
            matched = self._lines(_activations(Ranking(index, Cue(message))), _MOST_MATCHES)
            lines = active_lines.faded([*lines, *matched])
        self._carried: dict[int, float] = {}  # the strongest first
        for signature, activation in lines:
            if (place := self._signatures.find(signature)) is not None:
                self._carried.setdefault(place, activation)
        self._matched = _activations(self)

    @property
    def active(self) -> tuple[ActiveLine, ...]:
        """The lines of this memory that are active after the message."""
        return active_lines.strongest(
            [*self._lines(self._matched, _MOST_MATCHES), *self._lines(self._carried)]
        )

    def best_first(self) -> list[int]:
        order = super().best_first()
        if not self._carried:
            return order
        rank = {place: at for at, place in enumerate(order)}
        merged = []
        taken = 0
        for place, activation in self._carried.items():
            ahead = [rank[each] for each, own in self._matched.items() if own >= activation * _ACTIVE_WEIGHT]
            end = max(ahead, default=-1) + 1
            merged += [*order[taken:end], place]
            taken = max(taken, end)
        return list(dict.fromkeys([*merged, *order[taken:]]))

    def is_wanted(self, place: int) -> bool:
        """Whether the conversation is about a fact. The other facts in `best_first` only fill room."""
        return place in self.matches or place in self._carried

    def reason(self, place: int) -> str:
        if place in self._carried and place not in self.matches:
            return STILL_ACTIVE
        return super().reason(place)

    def _lines(self, activations: dict[int, float], most: int | None = None) -> list[ActiveLine]:
        return [ActiveLine(self._signatures.of[place], each) for place, each in activations.items()][:most]


def _activations(ranking: Ranking) -> dict[int, float]:
    """Each match gets less than the one before, so a word that many facts have crowds out nothing."""
    order = Ranking.best_first(ranking)  # the message's own, without active lines
    activations = {
        place: ranking.strength(place) * _HALF_AT / (_HALF_AT + better)
        for better, place in enumerate(order[:_MOST_WEIGHED])
        if place in ranking.matches
    }
    if order and order[0] in activations:
        activations[order[0]] = max(activations[order[0]], _LEAST_FOR_THE_BEST)
    return activations


@by_text
def _signatures_of(text: str) -> Signatures:
    return Signatures(index_of(text).ranked)
