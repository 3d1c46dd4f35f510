"""Stores a memory's texts compactly, and finds a phrase in them.

A version's text is stored whole, and becomes a delta from the next version's when that is indexed. It stays
whole if the chain of deltas has grown long. A proposal's texts are deltas from the head's. No text is shared
between memories.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from operator import itemgetter

from django.db.models import Case, F, Model, QuerySet, TextField, Value, When

from memory.core import deltas
from memory.core.caches import holds_text
from memory.core.deltas import Delta
from memory.core.text import folded
from memory.models import MemoryRecord, Proposal, Revision, SyncConflict, Text, Version

# For each model that refers to texts, other than `Text` itself: the lookup to its memory, and its foreign
# keys to `Text`.
USERS: dict[type[Model], tuple[str, tuple[str, ...]]] = {
    Version: ("memory", ("stored_text",)),
    Proposal: ("memory", ("base_text", "content_text")),
    Revision: ("proposal__memory", ("base_text", "content_text")),
    SyncConflict: ("memory", ("base_text", "mine_text", "theirs_text")),
}
_MOST_WITH_A_LINE = 10


def whole(memory: MemoryRecord, content: str) -> Text:
    """An unsaved row that holds all of `content`."""
    return Text(memory=memory, lines=content, folded=folded(content))


def compacted(chain: Sequence[Text]) -> list[Text]:
    """Turn each whole text of successive versions into a delta from the next. Returns the rows to save."""
    changed: dict[int, Text] = {}
    for old, new in pairwise(chain):
        delta = Delta.between(new.content, old.content)
        if delta.is_worth_it(len(old.content), old.burden):
            old.base = new
            old.runs = list(delta.runs)
            old.lines = delta.lines
            old.folded = folded(delta.lines)
            new.burden = old.burden + delta.burden
            changed |= {old.pk: old, new.pk: new}
    return list(changed.values())


def unsaved(memory: MemoryRecord, content: str, near: Text | None = None) -> Text:
    """An unsaved row for a text of no version, as a delta from `near`, or else from the head's text."""
    near = near or (memory.head.text if memory.head else None)
    delta = Delta.between(near.content, content) if near else None
    if delta is None or not delta.is_worth_it(len(content)):
        return whole(memory, content)
    text = Text(memory=memory, base=near, runs=delta.runs, lines=delta.lines, folded=folded(delta.lines))
    text.content = content
    return text


def replacing(old: Text, new: Text) -> Callable[[], None]:
    """Return a function that saves `new` and makes `old` a delta from it. `new` must not depend on `old`."""
    delta = Delta.between(new.content, old.content)
    if not delta.is_worth_it(Delta(old.lines, old.runs).size, old.burden):
        return new.save
    searched = folded(delta.lines)

    def save() -> None:
        row = Text.objects.filter(pk=old.pk)
        # First, so that `new` can reuse the freed space.
        row.update(runs=delta.runs, lines=delta.lines, folded=searched)
        new.burden = max(new.burden, old.burden + delta.burden)
        new.save()
        row.update(base=new)

    return save


def open_versions(versions: Iterable[Version]) -> None:
    """Load the texts of many versions at once. Fetch the versions with `select_related("stored_text")`."""
    Text.objects.open(version.text for version in versions)


def open_proposals(proposals: Iterable[Proposal]) -> None:
    """Load the texts of many proposals at once. Use `select_related("base_text", "content_text")`."""
    Text.objects.open(text for each in proposals for text in (each.base_text, each.content_text))


def content_of(versions: QuerySet[Version]) -> str | None:
    """The text of the first of these versions that is not pruned, or None."""
    for key, digest in versions.filter(stored_text__isnull=False).values_list("stored_text", "text_id")[:1]:
        return content(key, digest)
    return None


@holds_text
@lru_cache(maxsize=8)  # writes are compared with the same old texts, which may be 200 deltas away
def content(key: int, digest: str) -> str:
    """A version's text, by its `stored_text_id`. `digest` keys the cache, since a purge changes texts."""
    return Text.objects.contents([key])[key]


def with_line(memory: MemoryRecord, line: str) -> Iterator[str]:
    """A few of the memory's latest texts that have a line. Nothing is read until it is needed."""
    storing = memory.texts.filter(folded__contains=folded(line)).order_by("-pk")
    for _, text in Text.objects.each_content(storing.values_list("pk", flat=True)[:_MOST_WITH_A_LINE]):
        yield text


def containing(memories: QuerySet[MemoryRecord], phrase: str) -> Iterator[int]:
    """The ids of these memories' texts that contain the folded phrase, found without rebuilding any."""
    had_it = Text.objects.filter(memory__in=memories, folded__contains=phrase).values("memory")
    searched = Case(
        When(folded__contains=phrase, then=F("folded")), default=Value(""), output_field=TextField()
    )
    rows = Text.objects.filter(memory__in=had_it).order_by("memory")
    for _, own in groupby(
        rows.values_list("memory", "pk", "base", searched, "runs").iterator(100), itemgetter(0)
    ):
        family = {pk: (base, Delta(lines, runs)) for _, pk, base, lines, runs in own}
        yield from deltas.containing(family, phrase)
