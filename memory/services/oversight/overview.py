"""Writes over time, for the fleet's overview. They are counted in the audit log, so the two agree."""

from dataclasses import dataclass
from datetime import date, timedelta

from django.db.models import Count, Q
from django.db.models.functions import TruncDate
from django.utils import timezone

from memory.models import Action, AuditEntry, Source
from memory.services import access
from memory.services.access import Actor
from memory.services.agents import fleet

DAYS = 30


@dataclass(frozen=True)
class Day:
    date: date
    people: int = 0
    agents: int = 0
    outside: int = 0

    @property
    def total(self) -> int:
        return self.people + self.agents + self.outside


def writes_by_day(actor: Actor) -> list[Day]:
    days = [timezone.localdate() - timedelta(days=back) for back in reversed(range(DAYS))]
    writes = AuditEntry.objects.filter(
        action=Action.WRITE, created_at__gte=timezone.now() - timedelta(days=DAYS)
    )
    if not access.is_admin(actor):  # an admin's count matches the log, with its deleted agents
        writes = writes.filter(record_id__in=fleet.visible(actor).values("pk"))
    rows = writes.values(date=TruncDate("created_at")).annotate(
        people=Count("pk", filter=~Q(source__in=(Source.TOOL, Source.OUTSIDE, Source.SYNC))),
        agents=Count("pk", filter=Q(source=Source.TOOL)),
        outside=Count("pk", filter=Q(source__in=(Source.OUTSIDE, Source.SYNC))),
    )
    found = {row["date"]: Day(**row) for row in rows}
    return [found.get(day, Day(day)) for day in days]
