"""One queue for all agents, riskiest first."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Min, QuerySet
from django.utils import timezone

from memory.core.findings.kinds import RISKY, Finding, FindingKind
from memory.core.merge.diff import Diff, diff
from memory.core.text import printable, version_of
from memory.models import AgentRecord, Proposal, ProposalStatus, Role, Thread
from memory.services.access import Actor
from memory.services.agents import fleet, opening
from memory.services.review import signoff


@dataclass(frozen=True)
class Entry:
    """A proposal, or an agent's net change since it was last signed off."""

    record: AgentRecord
    proposal: Proposal | None
    risk: int
    since: datetime
    may_review: bool

    @property
    def routine(self) -> bool:
        return self.proposal is None and not self.risky

    @property
    def risky(self) -> bool:
        return self.risk >= RISKY

    @property
    def has_secret(self) -> bool:
        return any(finding.kind is FindingKind.SECRET for finding in self.findings)

    @property
    def version(self) -> str:
        return version_of(self.proposal.content) if self.proposal else ""

    @property
    def diff(self) -> Diff:
        return (
            diff(self.proposal.base, self.proposal.content)
            if self.proposal
            else signoff.net_change(self.record)
        )

    @property
    def findings(self) -> list[Finding]:
        if self.proposal:
            return self.proposal.findings
        standing = [each for each in self.record.findings if each.key not in self.record.signed_off_findings]
        flags = [flag.finding for flag in self.record.flags.all()]
        return [each for each in (*flags, *standing) if each.kind in self.record.waiting_kinds]


@dataclass(frozen=True)
class Tally:
    count: int
    oldest: datetime | None


class _Rank(NamedTuple):
    """Sorts the riskiest first, then proposals, then the oldest."""

    negative_risk: int
    is_change: bool
    since: datetime
    pk: int


class Inbox:
    """The entries that an actor can see, as a sequence that Django's paginator can slice."""

    def __init__(self, actor: Actor, *, owner: str = "", label: str = "") -> None:
        records = fleet.visible(actor).filter(archived=False)
        records = records.filter(owner__username=printable(owner)) if owner else records
        records = records.filter(labels__name=printable(label)) if label else records
        self._actor = actor
        self._changed = records.filter(waiting_since__isnull=False)
        self._proposals = Proposal.objects.filter(status=ProposalStatus.PENDING, agent__in=records)
        self._threads = Thread.objects.filter(resolved_by="", agent__in=records).exclude(
            last_author=actor.name
        )

    def count(self) -> int:
        return self._changed.count() + self._proposals.count()

    def __len__(self) -> int:
        return self.count()

    def __getitem__(self, wanted: slice) -> list[Entry]:
        """Proposals and changes are in two tables. The top of each is fetched, and the two are merged."""
        ranks = []
        for rows, since_field, is_change in (
            (self._proposals, "created_at", False),
            (self._changed, "waiting_since", True),
        ):
            top = rows.order_by("-risk", since_field, "pk").values_list("risk", since_field, "pk")
            ranks += [_Rank(-risk, is_change, since, pk) for risk, since, pk in top[: wanted.stop]]
        return self._entries(sorted(ranks)[wanted])

    def _entries(self, ranks: list[_Rank]) -> list[Entry]:
        """Texts are loaded only for the entries of one page."""
        held = Proposal.objects.select_related("agent").in_bulk([r.pk for r in ranks if not r.is_change])
        with_texts = AgentRecord.objects.select_related("head__text", "baseline__text").prefetch_related(
            "flags"
        )
        changed = with_texts.in_bulk([rank.pk for rank in ranks if rank.is_change])
        agent_ids = [*changed, *(each.agent_id for each in held.values())]
        shown = fleet.visible(self._actor, Role.REVIEWER).filter(pk__in=agent_ids)
        reviewable = set(shown.values_list("pk", flat=True))
        entries = []
        for rank in ranks:
            proposal = None if rank.is_change else held.get(rank.pk)
            record = changed.get(rank.pk) if rank.is_change else proposal and proposal.agent
            if record:  # unless it has just been removed
                entries.append(
                    Entry(record, proposal, -rank.negative_risk, rank.since, record.pk in reviewable)
                )
        return entries

    def replies(self) -> QuerySet[Thread]:
        """Open threads whose latest comment is somebody else's."""
        return self._threads.select_related("agent").prefetch_related("comments").order_by("-updated_at")

    def tally(self) -> Tally:
        parts = [
            rows.aggregate(count=Count("pk"), oldest=Min(field))
            for rows, field in (
                (self._changed, "waiting_since"),
                (self._proposals, "created_at"),
                (self._threads, "updated_at"),
            )
        ]
        oldest = min((part["oldest"] for part in parts if part["oldest"]), default=None)
        return Tally(sum(part["count"] for part in parts), oldest)


def own_proposals(actor: Actor) -> QuerySet[Proposal]:
    """What became of the proposals that a person made lately."""
    decided = Proposal.objects.filter(
        user=actor.user, status__in=(ProposalStatus.APPROVED, ProposalStatus.REJECTED)
    )
    recent = decided.filter(agent__in=fleet.visible(actor), decided_at__gt=timezone.now() - timedelta(days=7))
    return recent.exclude(decided_by=actor.name).select_related("agent").order_by("-decided_at")


def sign_off_many(actor: Actor, seen: Iterable[tuple[int, int]]) -> int:
    """Sign off each agent at the version that the reviewer saw, given as (record id, version number)."""
    numbers = dict(seen)
    records = list(fleet.visible(actor).filter(pk__in=numbers))
    for record in records:
        signoff.sign_off(opening.open_record(record, actor), numbers[record.pk])
    return len(records)
