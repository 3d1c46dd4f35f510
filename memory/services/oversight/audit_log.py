"""Reading and exporting the audit log."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from datetime import date

from django.db.models import QuerySet

from memory.models import AuditEntry
from memory.services import access
from memory.services.access import Actor

_COLUMNS = ("created_at", "person", "action", "agent", "detail")


def entries(
    actor: Actor,
    *,
    person: str = "",
    agent: str = "",
    action: str = "",
    since: date | None = None,
    until: date | None = None,
) -> QuerySet[AuditEntry]:
    access.require_admin(actor)
    wanted = {
        "person": person,
        "agent": agent,
        "action": action,
        "created_at__date__gte": since,
        "created_at__date__lte": until,
    }
    given = {name: value for name, value in wanted.items() if value}
    return AuditEntry.objects.filter(**given).order_by("-pk")


def as_json_lines(found: QuerySet[AuditEntry]) -> Iterator[str]:
    return (
        json.dumps(dict(zip(_COLUMNS, row, strict=True)), ensure_ascii=False) + "\n" for row in _rows(found)
    )


def as_csv(found: QuerySet[AuditEntry]) -> Iterator[str]:
    yield "\ufeff" + _csv_line(_COLUMNS)  # without a BOM, Excel guesses another encoding
    yield from map(_csv_line, _rows(found))


def _rows(found: QuerySet[AuditEntry]) -> Iterator[list[str]]:
    for entry in found.iterator():
        yield [entry.created_at.isoformat(), entry.person, entry.action, entry.agent, entry.detail]


def _csv_line(cells: Iterable[str]) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    line = io.StringIO()
    safe = (f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell for cell in cells)
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(safe)
    return line.getvalue()
