"""One queue for all agents, riskiest first."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import IntEnum, auto
from functools import partial
from typing import Any, NamedTuple

from django.db.models import Count, Exists, F, Max, Min, OuterRef, Prefetch, Q, QuerySet, Value
from django.utils import timezone

from memory.core.findings.kinds import RISKY
from memory.core.text import printable
from memory.models import (
    AgentRecord,
    Comment,
    Flag,
    MemoryRecord,
    Proposal,
    ProposalStatus,
    Revision,
    Role,
    Thread,
    Version,
)
from memory.services import access
from memory.services.access import Actor
from memory.services.agents import fleet
from memory.services.history import texts
from memory.services.index import scan
from memory.services.review import lost_lines, proposals, routine_users, writers
from memory.services.review.entries import Entry, FileChange
from memory.services.review.rule_advice import RuleAdvice

_MOST_FILES = 20


@dataclass(frozen=True)
class Tally:
    count: int
    oldest: datetime | None


class Moment(NamedTuple):
    """The highest row ids at some time. A row with a higher id came later."""

    version: int
    proposal: int
    comment: int
    revision: int

    @classmethod
    def now(cls) -> "Moment":
        tables: list[QuerySet[Any]] = [each.objects.all() for each in (Version, Proposal, Comment, Revision)]
        return cls(*(rows.aggregate(latest=Max("pk", default=0))["latest"] for rows in tables))


class _Origin(IntEnum):
    PROPOSAL = auto()
    AGENT = auto()
    USER = auto()
    USERS = auto()


class _Rank(NamedTuple):
    """Sorts the riskiest first, then proposals, then the oldest."""

    negative_risk: int
    source: _Origin
    since: datetime
    pk: int


class Inbox:
    """The entries that an actor can see, as a sequence that Django's paginator can slice."""

    def __init__(
        self, actor: Actor, role: Role = Role.VIEWER, *, owner: str = "", label: str = "", users_of: str = ""
    ) -> None:
        """As a viewer, the actor gets all that they can see. As a reviewer, what they can decide or answer.

        With `users_of`, it has that agent's users one by one, and nothing else.
        """
        records = fleet.visible(actor).filter(archived=False)
        records = records.filter(owner__username__iexact=printable(owner)) if owner else records
        records = records.filter(labels__name=printable(label)) if label else records
        self._actor = actor
        records = records.filter(agent_id=printable(users_of)) if users_of else records
        sees_all = role is Role.VIEWER
        answerable = records if sees_all else records.filter(access.within_reach(actor, Role.EDITOR))
        # A decision ends a proposal's threads, until someone writes in one again.
        is_live = Q(proposal__decided_at=None) | Q(updated_at__gt=F("proposal__decided_at"))
        threads = Thread.objects.filter(is_live, _is_about(answerable), resolved_by="")
        self._threads = threads.exclude(last_author=actor.name)
        records = records if sees_all else records.filter(access.within_reach(actor, role))
        with_users = records.filter(user_count__gt=0)
        users = MemoryRecord.objects.filter(end_user__isnull=False)
        self._proposals = Proposal.objects.filter(_is_about(records), status=ProposalStatus.PENDING)
        if actor.user and not sees_all:
            own = self._proposals.filter(user=actor.user).select_related("memory__agent")
            for_others = [each.pk for each in own if proposals.needs_another(actor, each)]
            self._proposals = self._proposals.exclude(pk__in=for_others)
        if users_of:
            self._sources: dict[_Origin, tuple[QuerySet[Any], str]] = {
                _Origin.PROPOSAL: (self._proposals.filter(memory__end_user__isnull=False), "created_at"),
                _Origin.USER: (
                    users.filter(agent__in=with_users, waiting_since__isnull=False),
                    "waiting_since",
                ),
            }
        else:
            is_alone = Q(risk__gte=RISKY) | Q(memory__end_user=None)
            self._sources = {
                _Origin.PROPOSAL: (self._proposals.filter(is_alone), "created_at"),
                _Origin.AGENT: (records.filter(waiting_since__isnull=False), "waiting_since"),
                _Origin.USER: (users.filter(agent__in=with_users, risk__gte=RISKY), "waiting_since"),
                _Origin.USERS: (routine_users.waiting_in(with_users), "routine_since"),
            }

    def count(self) -> int:
        return sum(rows.count() for rows, _ in self._sources.values())

    def count_since(self, moment: Moment) -> int:
        """The entries and replies that have come, or have changed, since then. It loads no text."""
        written = Q(head__gt=moment.version, head__decided=False, waiting_since__isnull=False)
        memories = MemoryRecord.objects.filter(written, agent=OuterRef("pk"))
        revised = Revision.objects.filter(proposal=OuterRef("pk"), pk__gt=moment.revision)
        is_new = {
            _Origin.PROPOSAL: Q(pk__gt=moment.proposal) | Exists(revised),
            _Origin.AGENT: Q(Exists(memories.filter(end_user=None))),
            _Origin.USER: written,
            _Origin.USERS: Q(Exists(memories.filter(end_user__isnull=False, risk__lt=RISKY))),
        }
        entries = sum(rows.filter(is_new[source]).count() for source, (rows, _) in self._sources.items())
        commented = Comment.objects.filter(thread=OuterRef("pk"), pk__gt=moment.comment)
        return entries + self._threads.filter(Exists(commented)).count()

    def __len__(self) -> int:
        return self.count()

    def __getitem__(self, wanted: slice) -> list[Entry]:
        """The entries are in several tables. The top of each is fetched, and those are merged."""
        ranks = []
        for source, (rows, since_field) in self._sources.items():
            ranked = rows.annotate(weight=Value(0) if source is _Origin.USERS else F("risk"))
            top = ranked.order_by("-weight", since_field, "pk").values_list("weight", since_field, "pk")
            ranks += [_Rank(-risk, source, since, pk) for risk, since, pk in top[: wanted.stop]]
        return self._entries(sorted(ranks)[wanted])

    def _entries(self, ranks: list[_Rank]) -> list[Entry]:
        """Texts are loaded only for the entries of one page. One that has just been decided is skipped."""
        ids = {source: [rank.pk for rank in ranks if rank.source is source] for source in _Origin}
        held = Proposal.objects.select_related(
            "memory__agent", "memory__end_user", "memory__head__stored_text", "base_text", "content_text"
        ).in_bulk(ids[_Origin.PROPOSAL])
        texts.open_proposals(held.values())
        advice = RuleAdvice(self._actor)
        changes, others = _waiting_memories(ids[_Origin.AGENT], advice)
        of_users = file_changes(MemoryRecord.objects.filter(pk__in=ids[_Origin.USER]), advice)
        users = {change.memory.pk: change for change in of_users}
        groups = AgentRecord.objects.in_bulk(ids[_Origin.USERS])
        entries = []
        for negative_risk, source, since, pk in ranks:
            entry = partial(Entry, proposal=None, risk=-negative_risk, since=since, may_review=False)
            if source is _Origin.PROPOSAL and pk in held:
                entries.append(entry(held[pk].memory.agent, proposal=held[pk], advice=advice))
            elif source is _Origin.AGENT and pk in changes:
                entries.append(entry(changes[pk][0].memory.agent, changes=changes[pk], others=others[pk]))
            elif source is _Origin.USER and pk in users:
                entries.append(entry(users[pk].memory.agent, changes=[users[pk]]))
            elif source is _Origin.USERS and pk in groups:
                entries.append(entry(groups[pk], users=routine_users.of(groups[pk])))
        return self._with_rights(entries)

    def _with_rights(self, entries: list[Entry]) -> list[Entry]:
        shown = fleet.visible(self._actor, Role.REVIEWER).filter(pk__in=[each.record.pk for each in entries])
        reviewable = set(shown.values_list("pk", flat=True))

        def may_review(entry: Entry) -> bool:
            is_own = entry.proposal and proposals.needs_another(self._actor, entry.proposal)
            return entry.record.pk in reviewable and not is_own

        return [replace(entry, may_review=may_review(entry)) for entry in entries]

    def proposal_count(self) -> int:
        return self._proposals.count()

    def replies(self) -> QuerySet[Thread]:
        """Open threads in which somebody else has the last word. `comments` has only that comment."""
        later = Comment.objects.filter(thread=OuterRef("thread"), pk__gt=OuterRef("pk"))
        latest = Prefetch("comments", Comment.objects.exclude(Exists(later)))
        threads = self._threads.select_related("memory__agent", "memory__end_user")
        return threads.prefetch_related(latest).order_by("-updated_at")

    def tally(self) -> Tally:
        """The entries and the replies together."""
        return _summed(self.entries_tally(), _tally_of(self._threads, "updated_at"))

    def entries_tally(self) -> Tally:
        return _summed(*(_tally_of(rows, since_field) for rows, since_field in self._sources.values()))


def _is_about(records: QuerySet[AgentRecord]) -> Exists:
    """A filter for proposals or threads. With `in`, SQLite would scan the agents, which may be far more."""
    return Exists(records.filter(pk=OuterRef("memory__agent")))


def _tally_of(rows: QuerySet[Any], since_field: str) -> Tally:
    return Tally(**rows.aggregate(count=Count("pk"), oldest=Min(since_field)))


def _summed(*parts: Tally) -> Tally:
    oldest = min((part.oldest for part in parts if part.oldest), default=None)
    return Tally(sum(part.count for part in parts), oldest)


def _waiting_memories(
    agent_ids: list[int], advice: RuleAdvice
) -> tuple[dict[int, list[FileChange]], dict[int, list[tuple[int, int]]]]:
    """For each agent, its `Entry.changes` and its `Entry.others`."""
    waiting = MemoryRecord.objects.filter(
        agent__in=agent_ids, end_user=None, waiting_since__isnull=False
    ).order_by("-risk", "pk")
    by_agent: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for agent_id, pk, number in waiting.values_list("agent", "pk", "head__number"):
        by_agent[agent_id].append((pk, number))
    shown = [pk for memories in by_agent.values() for pk, _ in memories[:_MOST_FILES]]
    changes: dict[int, list[FileChange]] = defaultdict(list)
    for change in file_changes(waiting.filter(pk__in=shown), advice):
        changes[change.memory.agent_id].append(change)
    return changes, {agent_id: memories[_MOST_FILES:] for agent_id, memories in by_agent.items()}


def file_changes(memories: QuerySet[MemoryRecord], advice: RuleAdvice) -> list[FileChange]:
    """The waiting change of each memory, loaded in a fixed number of queries."""
    related = memories.select_related("agent", "end_user", "head__stored_text", "baseline__stored_text")
    found = list(related.prefetch_related(Prefetch("flags", Flag.objects.select_related("version"))))
    texts.open_versions(memory.baseline for memory in found if memory.baseline)
    written = writers.of_each(found)
    lost = defaultdict(list)
    for loss in lost_lines.flagged_by(flag for memory in found for flag in memory.flags.all()):
        lost[loss.version.memory_id].append(loss)
    return [
        FileChange(memory, written[memory.pk], lost[memory.pk], advice.on_waiting(memory)) for memory in found
    ]


def own_proposals(actor: Actor) -> QuerySet[Proposal]:
    """What became of the proposals that a person made lately."""
    decided = Proposal.objects.filter(
        user=actor.user, status__in=(ProposalStatus.APPROVED, ProposalStatus.REJECTED)
    )
    recent = decided.filter(
        _is_about(fleet.visible(actor)), decided_at__gt=timezone.now() - timedelta(days=7)
    )
    by_others = recent.exclude(decided_by=actor.name)
    return by_others.select_related("memory__agent", "memory__end_user").order_by("-decided_at")


def current_tally(actor: Actor) -> Tally:
    """What waits for this person. It first catches up with the latest writes, as the lists do."""
    scan.index_stale()
    return Inbox(actor, Role.REVIEWER).tally()
