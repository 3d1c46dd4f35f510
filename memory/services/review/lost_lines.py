"""The lines that a flagged version took away. A finding holds no text, so they come from the blame."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Window
from django.db.models.functions import RowNumber

from memory.core.findings.kinds import FindingKind
from memory.models import Flag, Line, Version

_KINDS = (
    FindingKind.PERSONS_LINE_REMOVED,
    FindingKind.OLD_COPY,
    FindingKind.PIN_CHANGED,
    FindingKind.MASS_DELETION,
)
_MOST_LINES = 5


@dataclass(frozen=True)
class Loss:
    version: Version
    lines: list[str]  # the first few that are still missing, a person's before the others
    has_more: bool


def flagged_by(flags: Iterable[Flag]) -> list[Loss]:
    """The losses behind these flags, newest first. Fetch the flags with their versions."""
    versions = {flag.version_id: flag.version for flag in flags if flag.finding.kind in _KINDS}
    removed = Line.objects.filter(
        memory__in={version.memory_id for version in versions.values()}, removed_in__in=list(versions)
    )
    place = Window(RowNumber(), partition_by="removed_in", order_by=("-by_person", "number"))
    first = removed.annotate(place=place).filter(place__lte=_MOST_LINES + 1).order_by("place")
    lines: dict[int, list[str]] = defaultdict(list)
    for version_id, text in first.values_list("removed_in", "text") if versions else ():
        lines[version_id].append(text)
    return [
        Loss(versions[pk], lines[pk][:_MOST_LINES], len(lines[pk]) > _MOST_LINES)
        for pk in sorted(versions, reverse=True)
    ]
