"""Who first wrote each line, and which lines are gone. A line is known by its text, not its place."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from memory.core.markdown.lines import has_words
from memory.core.markdown.outline import outline
from memory.core.markdown.pin_marker import PIN
from memory.core.text import split_lines, version_of
from memory.models import AgentRecord, Line, Version

_BATCH = 900  # under SQLite's limit on the values in one query


@dataclass(frozen=True)
class Blamed:
    number: int
    text: str
    version: Version | None  # None for a line that says nothing, such as a blank one


def track(record: AgentRecord, before: str, version: Version) -> None:
    """Bring the agent's lines up to date with a new version."""
    old_lines = split_lines(before)
    old = {_wording(line): index for index, line in enumerate(old_lines) if has_words(line)}
    new = {_wording(line) for line in split_lines(version.text.content) if has_words(line)}
    rows = [Line(agent=record, key=version_of(wording), written_in=version) for wording in new - old.keys()]
    if gone := sorted((old[wording], wording) for wording in old.keys() - new):
        first = record.versions.get(number=1)
        shape = outline(old_lines)
        for index, wording in gone:
            line = Line(agent=record, key=version_of(wording), written_in=first)
            section = shape.section_at(index)
            if index != section.start or not section.title:  # a heading comes back with its lines
                line.removed_in, line.text, line.section = version, old_lines[index], section.title
            rows.append(line)
    # A line that has a row already keeps its first writer.
    Line.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=["agent", "key"],
        update_fields=["removed_in", "text", "section"],
    )


def blame(record: AgentRecord, numbered: Iterable[tuple[int, str]]) -> list[Blamed]:
    keyed = [(number, line, version_of(_wording(line))) for number, line in numbered]
    writers = {line.key: line.written_in for line in _rows(record, [key for _, _, key in keyed])}
    first = record.versions.filter(number=1).first()
    return [
        Blamed(number, line, writers.get(key, first) if has_words(line) else None)
        for number, line, key in keyed
    ]


def removed(record: AgentRecord) -> QuerySet[Line]:
    """The lines that the memory once had and has no longer, the latest losses first."""
    lines = record.lines.filter(removed_in__isnull=False)
    return lines.select_related("written_in", "removed_in").order_by("-removed_in_id", "pk")


def reword(old: str, new: str, since: datetime) -> None:
    """A purge rewrote a line. It stays its first writer's, and not theirs who purged it at `since`."""
    for line in Line.objects.filter(key=version_of(_wording(old))):
        twin = Line.objects.filter(agent_id=line.agent_id, key=version_of(_wording(new)))
        twin.filter(written_in__created_at__gte=since).update(written_in_id=line.written_in_id)
        if twin.exists():
            line.delete()
        else:
            Line.objects.filter(pk=line.pk).update(key=version_of(_wording(new)))


def _rows(record: AgentRecord, keys: list[str]) -> Iterator[Line]:
    for start in range(0, len(keys), _BATCH):
        yield from record.lines.filter(key__in=keys[start : start + _BATCH]).select_related("written_in")


def _wording(line: str) -> str:
    """Indenting or pinning a line does not make it another's."""
    return line.strip().removesuffix(PIN).rstrip()
