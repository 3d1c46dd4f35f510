"""Finds older lines that a write may have outdated. The tool's answer quotes them for the writer to judge."""

from itertools import zip_longest

from memory.core.markdown.outline import outline
from memory.core.messages import shorten
from memory.core.recall import embedder
from memory.core.recall.ranking import index_of
from memory.core.recall.related import RelatedFacts
from memory.core.store.snapshot import Snapshot
from memory.core.tools.definition import Result
from memory.core.writes.result import Written

NOTE = (
    "`related` has the closest older lines. If one is no longer true, correct or remove it now: "
    "call edit_working_memory with `old` and `new`."
)

_FOR_EACH_LINE = 3
_IN_ALL = 10
_MOST_ADDED = 50  # only this many added lines are looked at
_QUOTED_CHARACTERS = 300


def of(written: Written) -> list[Result]:
    """The related lines, each with its text and its number in the new text. The closest come first."""

    def is_unchanged() -> bool:
        return Snapshot.take(written.old.location, expected=False).decoded.text == written.in_file

    with embedder.storing(is_unchanged):
        return _between(written.before, written.text)


def _between(before: str, after: str) -> list[Result]:
    old, new = outline(before), outline(after)
    had = set(old.wordings)
    if had.issuperset(new.wordings) or len(new.written) > embedder.MOST_FACTS:
        return []
    index = index_of(after)
    is_older = [had.issuperset(new.wordings[line] for line in fact.lines) for fact in index.ranked]
    if not any(is_older):
        return []
    related = RelatedFacts(index)
    added = [place for place, older in enumerate(is_older) if not older][:_MOST_ADDED]
    closest = [
        [each.place for each in related.to(place) if is_older[each.place]][:_FOR_EACH_LINE] for place in added
    ]
    places = dict.fromkeys(place for row in zip_longest(*closest) for place in row if place is not None)
    quoted = []
    for place in list(places)[:_IN_ALL]:
        lines = index.ranked[place].lines
        text = "\n".join(new.lines[line] for line in lines)
        quoted.append({"line": lines[0] + 1, "text": shorten(text, _QUOTED_CHARACTERS)})
    return quoted
