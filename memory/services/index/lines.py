"""Who first wrote each fact, and which facts are gone. A fact is known by its wording and its path."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from memory.core.findings import changes
from memory.core.findings.kinds import Finding
from memory.core.markdown.lines import has_words, is_fact
from memory.core.markdown.outline import ROOT, outline
from memory.core.merge.matching import match
from memory.models import Line, MemoryRecord, Version

_BATCH = 900  # under SQLite's limit on the values in one query


@dataclass(frozen=True)
class Blamed:
    number: int
    text: str
    version: Version | None  # None for a line that says nothing, such as a blank one


def track(memory: MemoryRecord, before: str, version: Version) -> None:
    """Bring the memory's lines up to date with a new version."""
    old, new = outline(before), outline(version.text.content)
    matching = match(old, new)
    had, has = set(old.fact_keys.values()), set(new.fact_keys.values())
    lost = set(matching.lost)
    gone = {
        old.fact_keys[i]: i for i in matching.lost if old.fact_keys[i] not in has and has_words(old.lines[i])
    }
    arrived = {key for j, key in new.fact_keys.items() if key not in had and has_words(new.lines[j])}
    # A line that moved, or whose heading was renamed, has a new key but the same writer.
    old_keys = {new.fact_keys[j]: old.fact_keys[i] for i, j in matching.pairs.items() if i not in lost}
    moved = {key: old_keys[key] for key in arrived if key in old_keys}

    known = _rows(memory, [*gone, *moved.values()], or_first_version=True)
    returned = _rows(memory, arrived.difference(moved))
    rows = []
    for key in arrived:
        origin = known[moved[key]] if key in moved else returned.get(key)
        line = Line(memory=memory, key=key, written_in_id=origin.written_in_id if origin else version.pk)
        line.by_person = bool(origin and origin.by_person) or (key not in moved and version.by_person)
        rows.append(line)
    for key, index in gone.items():
        line = Line(
            memory=memory, key=key, written_in_id=known[key].written_in_id, by_person=known[key].by_person
        )
        if index not in old.levels:  # a heading is not listed, since it comes back with its lines
            line.removed_in = version
            line.number = index + 1
            line.text = old.lines[index]
            line.section = old.path_label(index)
        rows.append(line)
    _save(rows)


def blame(memory: MemoryRecord, text: str, numbers: Iterable[int]) -> list[Blamed]:
    """Who wrote some lines of `text`, which is the memory or a draft of it."""
    shape = outline(text)
    indexes = [number - 1 for number in numbers]
    keys = {
        index: shape.fact_keys[index]
        for index in indexes
        if index in shape.fact_keys and has_words(shape.lines[index])
    }
    rows = _rows(memory, keys.values(), or_first_version=True)
    writers = {index: rows[key].written_in for index, key in keys.items() if key in rows}
    return [Blamed(index + 1, shape.lines[index], writers.get(index)) for index in indexes]


def removals_of_persons_lines(memory: MemoryRecord, before: str, after: str) -> list[Finding]:
    """The finding for a tool write that takes away what a person wrote or put back, if this one does.

    A line under another parent is another fact, so a move counts, and so does a change to a heading.
    """
    old, new = outline(before), outline(after)
    matching = match(old, new)
    pairs = matching.pairs
    kept_parents = {old.parents[index] for index in pairs if is_fact(old.lines[index])}
    lost = [index for index in matching.lost if is_fact(old.lines[index]) or index in kept_parents]
    for index, place in pairs.items():
        parent = old.parents[index]
        left_its_parent = parent != ROOT and pairs.get(parent) != new.parents[place]
        if left_its_parent and is_fact(old.lines[index]) and pairs.get(parent) not in new.ancestors(place):
            lost.append(index)
    if not lost:
        return []
    gone = {old.fact_keys[index] for index in lost}.difference(new.fact_keys.values())
    keys = sorted(key for key, line in _rows(memory, gone, or_first_version=True).items() if line.by_person)
    return [changes.persons_lines_removed(keys)] if keys else []


def removed(memory: MemoryRecord) -> QuerySet[Line]:
    """The lines that the memory once had and has no longer, the latest losses first."""
    lines = memory.lines.filter(removed_in__isnull=False)
    return lines.select_related("written_in", "removed_in").order_by("-removed_in_id", "number", "pk")


def mark_put_back(line: Line, key: str) -> None:
    """A removed line is in the memory again, as `key`. That is another if a parent has been renamed since."""
    _save([Line(memory_id=line.memory_id, key=key, written_in_id=line.written_in_id, by_person=True)])
    if key != line.key:
        line.delete()


def rekey(old_key: str, new_key: str, since: datetime) -> None:
    """A purge at `since` rewrote a fact. It stays its first writer's, and does not become the purger's.

    With no new key, the line is no fact any more.
    """
    for line in Line.objects.filter(key=old_key):
        twin = Line.objects.filter(memory_id=line.memory_id, key=new_key)
        by_the_purge = twin.filter(written_in__created_at__gte=since)
        by_the_purge.update(written_in_id=line.written_in_id, by_person=line.by_person)
        if not new_key or twin.exists():
            line.delete()
        else:
            Line.objects.filter(pk=line.pk).update(key=new_key)


def _rows(memory: MemoryRecord, keys: Collection[str], *, or_first_version: bool = False) -> dict[str, Line]:
    """With `or_first_version`, a key that has no row gets an unsaved one, as a line of the first version."""
    keys = list(keys)
    rows: dict[str, Line] = {}
    for start in range(0, len(keys), _BATCH):
        batch = memory.lines.filter(key__in=keys[start : start + _BATCH]).select_related("written_in")
        rows |= {line.key: line for line in batch}
    absent = [key for key in keys if key not in rows]
    if absent and or_first_version and (first := memory.versions.filter(number=1).first()):
        rows |= {key: Line(key=key, written_in=first, by_person=first.by_person) for key in absent}
    return rows


def _save(rows: list[Line]) -> None:
    fields = ["written_in", "by_person", "removed_in", "number", "text", "section"]
    Line.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["memory", "key"], update_fields=fields
    )
