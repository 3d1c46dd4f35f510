"""The list of agents."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from django.db.models import Case, Count, F, IntegerField, OrderBy, Q, QuerySet, TextChoices, When
from django.utils import timezone

from memory.core.environment import environment
from memory.core.findings.kinds import RISKY
from memory.core.store.catalog import Catalog
from memory.core.store.shared import SharedFile
from memory.core.text import folded, printable
from memory.models import AgentRecord, Attention, Caller, MemoryRecord, Role
from memory.services import access
from memory.services.access import Actor
from memory.services.index import scanning, watcher


class Shelf(TextChoices):
    ACTIVE = "active", "All"
    ATTENTION = "attention", "Needs attention"
    CUT = "cut", "Cut off"
    FULL = "full", "Nearly full"
    UNREVIEWED = "unreviewed", "Unreviewed"
    FLAGGED = "flagged", "Flagged as risky"
    SECRETS = "secrets", "With secrets"
    BROKEN = "broken", "Broken"
    SILENT = "silent", "Silent for 30 days"
    SHARED = "shared", "Shared memories"
    ARCHIVED = "archived", "Archived"
    DELETED = "deleted", "Deleted"


class Order(TextChoices):
    ATTENTION = "attention", "Attention first"
    NAME = "name", "Name"
    FULLEST = "fullest", "Fullest"
    CHANGED = "changed", "Last changed"


HEALTH_SHELVES = (
    Shelf.CUT,
    Shelf.FULL,
    Shelf.UNREVIEWED,
    Shelf.FLAGGED,
    Shelf.SECRETS,
    Shelf.BROKEN,
    Shelf.SILENT,
)
_IS_RISKY = Q(risk__gte=RISKY) | Q(users_risk__gte=RISKY)
_IS_UNSAFE = Q(has_secret=True) | _IS_RISKY
_URGENCY = Case(
    When(attention=Attention.BROKEN, then=4),
    When(attention=Attention.CUT, then=3),
    When(_IS_UNSAFE, then=2),
    When(attention=Attention.NEARLY_FULL, then=1),
    default=0,
)
_ORDERS: dict[Order, list[OrderBy]] = {
    Order.ATTENTION: [
        _URGENCY.desc(),
        F("has_secret").desc(),
        Case(When(_IS_UNSAFE, then=F("risk")), default=0, output_field=IntegerField()).desc(),
        F("lines_cut").desc(),
    ],
    Order.NAME: [],
    Order.FULLEST: [F("main__percent_used").desc()],
    Order.CHANGED: [F("latest__created_at").desc(nulls_last=True)],
}


@dataclass(frozen=True)
class Root:
    path: Path
    exists: bool


def listing(
    actor: Actor, shelf: Shelf = Shelf.ACTIVE, search: str = "", order: Order = Order.ATTENTION
) -> QuerySet[AgentRecord]:
    records = matching(visible(actor).filter(_shelves()[shelf]), search)
    return records.select_related("main", "latest").order_by(*_ORDERS[order], "search_text", "pk")


def matching(records: QuerySet[AgentRecord], search: str) -> QuerySet[AgentRecord]:
    """Those with every word in their name, id or description."""
    for word in folded(printable(search)).split()[:10]:
        records = records.filter(search_text__contains=word)
    return records


def current(actor: Actor) -> QuerySet[AgentRecord]:
    """The agents that a program may see, brought up to date."""
    if own := actor.token and actor.token.agent:
        if location := Catalog().locate(Path(own.root), own.folder):
            scanning.refresh(own, location)
        return in_use().filter(pk=own.pk, gone=False).select_related("main").order_by("pk")
    catch_up_fully()
    return listing(actor, order=Order.NAME)


def catch_up_fully() -> None:
    """A page shows the progress, but a program could not tell that agents are missing."""
    if watcher.catch_up_before_listing():
        scanning.scan()


def catch_up(actor: Actor) -> watcher.Indexing | None:
    """Bring the lists up to date. Only someone with a role on all agents is told how many there are."""
    indexing = watcher.catch_up_before_listing()
    return indexing if indexing and access.role_of(actor, None) else None


def describe(record: AgentRecord) -> dict[str, object]:
    """An agent as programs get it. The figures are those of its main memory."""
    main = record.main or MemoryRecord()
    return {
        "id": record.agent_id,
        "name": record.name,
        "path": record.path,
        "tokens": main.tokens,
        "token_limit": main.token_limit,
        "truncated": main.lines_cut > 0,
        "estimated": main.estimated,
        "problem": record.problem or None,
        "runtime": record.runtime,
        "machine": record.machine or None,
        "memories": record.memory_names,
    }


def counts(actor: Actor) -> dict[str, int]:
    """How many agents each shelf has, and how many are examples."""
    conditions = {"examples": Q(example=True)} | {shelf.value: q for shelf, q in _shelves().items()}
    # The prefix keeps a count such as `archived` from clashing with the field of that name.
    tallies = visible(actor).aggregate(
        **{f"n_{name}": Count("pk", filter=q) for name, q in conditions.items()}
    )
    return {name.removeprefix("n_"): count for name, count in tallies.items()}


def count_all(shelves: Iterable[Shelf]) -> dict[Shelf, int]:
    """How many agents of the whole installation are on each of these shelves, in one pass."""
    conditions = _shelves()
    tallies = in_use().aggregate(**{f"n_{shelf}": Count("pk", filter=conditions[shelf]) for shelf in shelves})
    return {Shelf(name.removeprefix("n_")): count for name, count in tallies.items()}


def roots() -> list[Root]:
    return [Root(root, root.exists()) for root in environment().roots]


def problems() -> list[str]:
    """What keeps agents off the list."""
    catalog = Catalog()
    return list(filter(None, (catalog.problem, *(listing.problem for listing in catalog.listings.values()))))


def owners_and_labels(actor: Actor) -> dict[str, list[str]]:
    """What there is to filter by, among the agents that the actor can see."""
    fields = {"owners": "owner__username", "labels": "labels__name"}
    return {
        name: sorted(filter(None, visible(actor).values_list(field, flat=True).distinct()))
        for name, field in fields.items()
    }


def visible(actor: Actor, role: Role = Role.VIEWER) -> QuerySet[AgentRecord]:
    return in_use().filter(access.within_reach(actor, role))


def in_use() -> QuerySet[AgentRecord]:
    return scanning.in_use(Catalog())


def visible_memories(actor: Actor) -> QuerySet[MemoryRecord]:
    return MemoryRecord.objects.filter(agent__in=visible(actor)).select_related("agent")


def most_cut(actor: Actor) -> QuerySet[MemoryRecord]:
    active = visible_memories(actor).filter(agent__gone=False, agent__archived=False)
    return active.filter(end_user=None, lines_cut__gt=0, agent__recalled_at=None).order_by("-lines_cut", "pk")


def _shelves() -> dict[Shelf, Q]:
    present = Q(gone=False, archived=False)
    active = present & ~Q(runtime=SharedFile.name)
    month_ago = timezone.now() - timedelta(days=30)
    heard_from = Caller.objects.filter(last_seen_at__gt=month_ago).values("memory__agent")
    return {
        Shelf.ACTIVE: active,
        Shelf.ATTENTION: present & (Q(attention__gte=Attention.CUT) | _IS_UNSAFE),
        Shelf.CUT: active & Q(lines_cut__gt=0, recalled_at=None),
        Shelf.FULL: active & Q(attention=Attention.NEARLY_FULL),
        Shelf.UNREVIEWED: present & Q(unreviewed=True),
        Shelf.FLAGGED: present & _IS_RISKY,
        Shelf.SECRETS: present & Q(has_secret=True),
        Shelf.BROKEN: present & Q(attention=Attention.BROKEN),
        Shelf.SILENT: active & Q(latest__created_at__lt=month_ago) & ~Q(pk__in=heard_from),
        Shelf.SHARED: present & Q(runtime=SharedFile.name),
        Shelf.ARCHIVED: Q(gone=False, archived=True),
        Shelf.DELETED: Q(gone=True, latest__isnull=False),
    }
