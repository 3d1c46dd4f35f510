"""Reading and exporting the audit log."""

import csv
import io
import json
import time
from collections.abc import Iterable, Iterator
from datetime import date
from functools import reduce
from operator import or_

from django.db import connection
from django.db.models import Q, QuerySet

from memory.core.errors import Busy
from memory.core.text import folded
from memory.models import AgentRecord, AuditEntry
from memory.services import access, audit, lookups
from memory.services.access import Actor
from memory.services.agents import fleet
from memory.services.index import scan

WAIT_SECONDS = 5.0

_COLUMNS = ("created_at", "person", "action", "agent", "detail", "times")


def entries(
    actor: Actor,
    *,
    person: str = "",
    about: str = "",
    agent: str = "",
    action: str = "",
    q: str = "",
    since: date | None = None,
    until: date | None = None,
    after: int | None = None,
) -> QuerySet[AuditEntry]:
    """Filter the log. `person` is who acted. `about` is the person, group or label whose access changed."""
    access.require_admin(actor)
    scan.index_stale()
    wanted = {"action": action, "created_at__date__gte": since, "created_at__date__lte": until}
    found = AuditEntry.objects.filter(**{name: value for name, value in wanted.items() if value})
    if person:
        found = found.filter(_logged_as("person", person))
    if agent:  # by its id, or by the name that the pages show
        alike = fleet.matching(AgentRecord.objects.all(), agent).values_list("pk", "name")
        named = [pk for pk, name in alike if folded(name) == folded(agent)]
        found = found.filter(_logged_as("agent", agent) | Q(record_id__in=named))
    if about:
        tags = _with_their_groups_and_labels(about)
        found = found.filter(reduce(or_, (Q(about__contains=tag) for tag in tags)))
    for word in q.split()[: lookups.MOST_WORDS]:
        found = found.filter(Q(detail__icontains=word) | Q(person__icontains=word) | Q(agent__icontains=word))
    if after is not None:  # order by id, since an outside edit is dated before it is logged
        return found.filter(pk__gt=after, pk__lte=_last_settled_id()).order_by("pk")
    return found.order_by("-created_at", "-pk")


def describe(entry: AuditEntry) -> dict[str, object]:
    return {"id": entry.pk, **_row(entry)}


def _logged_as(column: str, name: str) -> Q:
    """Match a name case-insensitively. This compares in Python, since SQLite only does so for ASCII."""
    logged = AuditEntry.objects.values_list(column, flat=True).distinct()
    return Q(**{f"{column}__in": [each for each in logged if folded(each) == folded(name)]})


def _last_settled_id() -> int:
    """An id below which no new entry can appear. On PostgreSQL, ids may commit out of order."""
    last = AuditEntry.objects.order_by("pk").values_list("pk", flat=True).last() or 0
    writers = _writers()
    deadline = time.monotonic() + WAIT_SECONDS
    while writers:
        if time.monotonic() > deadline:
            raise Busy("An earlier entry is still being written. Try again in a moment.")
        time.sleep(0.01)
        writers &= _writers()
    return last


def _writers() -> set[str]:
    """The other transactions that have written to the log, and have not ended."""
    if connection.vendor != "postgresql":
        return set()
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT virtualtransaction FROM pg_locks JOIN pg_database d ON d.oid = database "
            "WHERE datname = current_database() AND relation = %s::regclass "
            "AND mode = 'RowExclusiveLock' AND pid <> pg_backend_pid()",
            [AuditEntry._meta.db_table],
        )
        return {name for (name,) in cursor.fetchall()}


def _with_their_groups_and_labels(name: str) -> set[str]:
    """The tags of a name, of each group it was ever in, and of each label on which those had a role."""
    tags = {audit.tag(kind, name) for kind in ("person", "group", "label")}
    ties = list(AuditEntry.objects.exclude(through="").values_list("about", "through").distinct())
    for _ in range(2):  # from a person to their groups, and then from those to labels
        reached = [through for about, through in ties if any(tag in about for tag in tags)]
        tags |= {f"\n{line}\n" for through in reached for line in through.split("\n") if line}
    return tags


def as_json_lines(found: QuerySet[AuditEntry]) -> Iterator[str]:
    return (json.dumps(_row(entry), ensure_ascii=False) + "\n" for entry in found.iterator())


def as_csv(found: QuerySet[AuditEntry]) -> Iterator[str]:
    yield "\ufeff" + _csv_line(_COLUMNS)  # without a BOM, Excel guesses another encoding
    yield from (_csv_line(_row(entry).values()) for entry in found.iterator())


def _row(entry: AuditEntry) -> dict[str, object]:
    return {name: getattr(entry, name) for name in _COLUMNS} | {"created_at": entry.created_at.isoformat()}


def _csv_line(cells: Iterable[object]) -> str:
    """One CSV line, escaped so that a spreadsheet does not run a cell as a formula."""
    line = io.StringIO()
    safe = (
        f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell for cell in map(str, cells)
    )
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(safe)
    return line.getvalue()
