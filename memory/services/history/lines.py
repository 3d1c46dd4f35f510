"""Blame: who first wrote each fact, and which were removed. A fact is identified by wording and path."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from django.db.models import QuerySet

from memory.core.markdown.lines import has_words
from memory.core.markdown.outline import outline
from memory.core.merge.line_match import match
from memory.models import Line, MemoryRecord, Version
from memory.services import call_sql, transactions
from memory.services.call_sql import LineRow, Writer
from memory.services.history import baseline
from memory.services.transactions import Overtaken

_ROWS_AT_ONCE = 500
_LONGEST_LABEL = 1_000


@dataclass(frozen=True)
class Blamed:
    number: int
    text: str
    version: Version | None  # None for a line with no words, such as a blank one


class LineChange:
    """The facts that were removed, moved and added between two texts of a memory, and who wrote them."""

    def __init__(self, memory: MemoryRecord, before: str, after: str) -> None:
        self.before = before
        self.after = after
        old, new = outline(before), outline(after)
        matching = match(old, new)
        had, has = set(old.fact_keys.values()), set(new.fact_keys.values())
        lost = set(matching.lost)
        arrived = {key for j, key in new.fact_keys.items() if key not in had and has_words(new.lines[j])}
        old_keys = {new.fact_keys[j]: old.fact_keys[i] for i, j in matching.pairs.items() if i not in lost}
        self._old = old
        self._gone = {  # maps each key to its index in the old text
            old.fact_keys[i]: i
            for i in matching.lost
            if old.fact_keys[i] not in has and has_words(old.lines[i])
        }
        # A line that moved, or whose heading was renamed, has a new key but the same writer.
        self._moved = {key: old_keys[key] for key in arrived if key in old_keys}
        self._added = arrived.difference(self._moved)
        self._writers = _writers(memory, (had - has).union(self._moved.values()), also=self._added)

    @property
    def is_large(self) -> bool:
        """Whether it has too many rows for one short transaction. `finish` then writes them in batches."""
        return len(self._gone) + len(self._moved) + len(self._added) > _ROWS_AT_ONCE

    def by_a_person(self, lost: Iterable[str]) -> list[str]:
        """The keys in `lost` of the facts that a person wrote or put back."""
        return [key for key in lost if key in self._writers and self._writers[key].by_person]

    def rows(self, version: Version) -> list[LineRow]:
        old = self._old
        label_under = cache(self._label_under)
        rows = [
            LineRow(key, *self._writers[old_key], None, 0, "", "") for key, old_key in self._moved.items()
        ]
        for key in self._added:  # a line that comes back keeps its first writer
            first = self._writers.get(key, Writer(version.pk, False))
            by_person = first.by_person or version.by_person
            returned_in = 0 if first.version_id == version.pk else version.pk
            rows.append(LineRow(key, first.version_id, by_person, returned_in, None, 0, "", ""))
        for key, index in self._gone.items():
            if index in old.levels:  # a heading is not listed as removed, since it is put back with its lines
                rows.append(LineRow(key, *self._writers[key], None, 0, "", ""))
            else:
                section = label_under(old.parents[index])
                rows.append(
                    LineRow(key, *self._writers[key], version.pk, index + 1, old.lines[index], section)
                )
        return sorted(rows, key=lambda row: row.key)  # so that a batch touches few pages of the index

    def _label_under(self, parent: int) -> str:
        """A removed line's path. A long one is omitted, since a purge would miss a truncated phrase."""
        label = self._old.path_label(self._old.children[parent][0])
        return label if len(label) <= _LONGEST_LABEL else "…"


def finish(memory: MemoryRecord, head: Version) -> None:
    """Write the blame of a large version in many short transactions. After a crash, it starts again."""
    rows = LineChange(memory, baseline.text_before(head), head.text.content).rows(head)
    unchanged = MemoryRecord.objects.filter(pk=memory.pk, head=head, purges=memory.purges, blame_pending=True)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        with transactions.giving_way(), transactions.atomic_without_fsync():
            if not unchanged.select_for_update(no_key=True).values_list("pk"):
                raise Overtaken
            call_sql.save_lines(memory.pk, rows[start : start + _ROWS_AT_ONCE])
    with transactions.atomic_without_fsync():
        unchanged.update(blame_pending=False)
    memory.blame_pending = False


def blame(memory: MemoryRecord, text: str, numbers: Iterable[int]) -> list[Blamed]:
    """Who wrote the lines with these numbers. `text` is the memory or a draft of it."""
    shape = outline(text)
    indexes = [number - 1 for number in numbers]
    keys = {
        index: shape.fact_keys[index]
        for index in indexes
        if index in shape.fact_keys and has_words(shape.lines[index])
    }
    rows = _writers(memory, keys.values())
    versions = memory.versions.in_bulk({writer.version_id for writer in rows.values()})
    writers = {index: versions.get(rows[key].version_id) for index, key in keys.items() if key in rows}
    return [Blamed(index + 1, shape.lines[index], writers.get(index)) for index in indexes]


def by_a_person(memory: MemoryRecord, keys: Collection[str], *, only_written_here: bool = False) -> list[str]:
    """The keys of those facts that a person wrote or put back.

    `only_written_here` excludes lines from outside edits and sync, which the agent itself may have written.
    """
    writers = _writers(memory, keys)
    persons = [key for key, writer in writers.items() if writer.by_person]
    if not only_written_here:
        return persons
    versions = memory.versions.in_bulk({writers[key].version_id for key in persons})
    return [key for key in persons if not versions[writers[key].version_id].has_happened]


def removed(memory: MemoryRecord) -> QuerySet[Line]:
    """The lines that were removed from the memory, the most recently removed first."""
    lines = memory.lines.filter(removed_in__isnull=False)
    return lines.select_related("written_in", "removed_in").order_by("-removed_in_id", "number", "pk")


def mark_put_back(line: Line, key: str) -> None:
    """Record that a removed line is back. `key` is a new one if a parent was renamed in between."""
    head_id = MemoryRecord.objects.values_list("head_id", flat=True).get(pk=line.memory_id)
    call_sql.save_lines(line.memory_id, [LineRow(key, line.written_in_id, True, head_id, None, 0, "", "")])
    if key != line.key:
        line.delete()


def rekey(old_key: str, new_key: str, since: datetime) -> None:
    """Give a fact a new key after the purge at `since` rewrote it, so that it keeps its first writer.

    An empty `new_key` means that the line is no longer a fact.
    """
    for line in Line.objects.filter(key=old_key):
        twin = Line.objects.filter(memory_id=line.memory_id, key=new_key)
        by_the_purge = twin.filter(written_in__created_at__gte=since)
        by_the_purge.update(written_in_id=line.written_in_id, by_person=line.by_person)
        if not new_key or twin.exists():
            line.delete()
        else:
            Line.objects.filter(pk=line.pk).update(key=new_key)


def _writers(memory: MemoryRecord, keys: Collection[str], also: Collection[str] = ()) -> dict[str, Writer]:
    """The writer of each key.

    Lines of the first version have no row, so one of `keys` without a row is credited to that version. One of
    `also` without a row is omitted, since it may be a new line.
    """
    known, first = call_sql.writers(memory, [*keys, *also])
    of_the_first = dict.fromkeys(keys, Writer(first.pk, first.by_person)) if first else {}
    return of_the_first | known
