"""The routine changes and proposals of an agent's users, which are one entry in the inbox."""

from dataclasses import dataclass

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from memory.core.findings.kinds import RISKY
from memory.models import AgentRecord, MemoryRecord, Proposal, ProposalStatus


@dataclass(frozen=True)
class RoutineUsers:
    changed: int
    proposals: int


def waiting_in(records: QuerySet[AgentRecord]) -> QuerySet[AgentRecord]:
    """The agents whose users have routine changes or proposals, each annotated with `routine_since`."""
    changed = _changed().filter(agent=OuterRef("pk")).order_by("waiting_since").values("waiting_since")
    proposed = _proposed().filter(memory__agent=OuterRef("pk")).order_by("pk").values("created_at")
    since = Coalesce(Subquery(changed[:1]), Subquery(proposed[:1]))
    return records.annotate(routine_since=since).filter(routine_since__isnull=False)


def of(record: AgentRecord) -> RoutineUsers:
    return RoutineUsers(
        _changed().filter(agent=record).count(), _proposed().filter(memory__agent=record).count()
    )


def _changed() -> QuerySet[MemoryRecord]:
    return MemoryRecord.objects.filter(end_user__isnull=False, waiting_since__isnull=False, risk__lt=RISKY)


def _proposed() -> QuerySet[Proposal]:
    return Proposal.objects.filter(
        status=ProposalStatus.PENDING, memory__end_user__isnull=False, risk__lt=RISKY
    )
