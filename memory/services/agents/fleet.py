"""The list of agents."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path

from django.db.models import Count, Exists, F, OrderBy, OuterRef, Q, QuerySet, TextChoices
from django.utils import timezone

from memory.core.store.catalog import Catalog
from memory.core.store.shared import SharedFile
from memory.core.text import unaccented
from memory.models import AgentRecord, Attention, Caller, Label, MemoryRecord, Role, Urgency, User
from memory.models.agents import IS_RISKY, MOST_URGENT_FIRST, PRESENT
from memory.services import access, lookups
from memory.services.access import Actor
from memory.services.index import scan, watcher


class Shelf(TextChoices):
    ACTIVE = "active", "All"
    ATTENTION = "attention", "Needs attention"
    CUT = "cut", "Over the limit, without recall"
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
    ATTENTION = "attention", "Urgency"
    NAME = "name", "Name"
    FULLEST = "fullest", "Fullness"
    CHANGED = "changed", "Last change"


HEALTH_SHELVES = (
    Shelf.CUT,
    Shelf.FULL,
    Shelf.UNREVIEWED,
    Shelf.FLAGGED,
    Shelf.SECRETS,
    Shelf.BROKEN,
    Shelf.SILENT,
)
_ORDERS: dict[Order, Sequence[str | OrderBy]] = {
    Order.ATTENTION: MOST_URGENT_FIRST,
    Order.NAME: [],
    Order.FULLEST: [F("main__percent_used").desc()],
    Order.CHANGED: [F("latest__created_at").desc(nulls_last=True)],
}


def listing(
    actor: Actor, shelf: Shelf = Shelf.ACTIVE, search: str = "", order: Order = Order.ATTENTION
) -> QuerySet[AgentRecord]:
    records = matching(visible(actor).filter(_shelves()[shelf]), search)
    return records.select_related("main", "latest").order_by(*_ORDERS[order], "sort_name", "pk")


def measure(records: Iterable[AgentRecord]) -> None:
    """Set `measured_memory` where a file other than the main one is full or over its limit, in one query."""
    tight = {
        record.pk: record
        for record in records
        if record.attention in (Attention.NEARLY_FULL, Attention.CUT)
        and record.memory_names[1:]
        and record.main
        and record.main.attention != record.attention
    }
    memories = MemoryRecord.objects.filter(
        agent__in=tight, end_user=None, has_file=True, attention=F("agent__attention")
    )
    for memory in memories.defer("accepted_text", "stored_findings").order_by("percent_used", "-pk"):
        memory.agent = tight[memory.agent_id]
        memory.agent.measured_memory = memory  # the fullest comes last


def matching(records: QuerySet[AgentRecord], search: str) -> QuerySet[AgentRecord]:
    """The agents that have every word in their name, id, description or project's name."""
    for word in lookups.search_words(search):
        records = records.filter(Q(search_text__contains=word) | Q(project_name__icontains=word))
    return records


def current(actor: Actor) -> QuerySet[AgentRecord]:
    """The agents that a program may see, brought up to date."""
    if own := actor.token and actor.token.agent:
        if location := Catalog().locate(Path(own.root), own.folder):
            scan.refresh(own, location)
        return in_use().filter(pk=own.pk, gone=False).select_related("main").order_by("pk")
    catch_up_fully()
    return listing(actor, order=Order.NAME)


def catch_up_fully() -> None:
    """Finish any indexing now. A page can show its progress, but a program would silently miss agents."""
    if watcher.catch_up_before_listing():
        scan.scan()


def catch_up(actor: Actor) -> watcher.Indexing | None:
    """Bring the lists up to date. Only someone with a role on all agents is told how many there are."""
    indexing = watcher.catch_up_before_listing()
    return indexing if indexing and access.role_of(actor, None) else None


def unassessed(actor: Actor, search: str = "") -> list[str]:
    """The names of the agents that are not indexed yet. Seeing them needs a role on all agents."""
    names = scan.unassessed(Catalog()) if access.role_of(actor, None) else []
    for word in lookups.search_words(search):
        names = [name for name in names if word in unaccented(name)]
    return names


def describe(record: AgentRecord) -> dict[str, object]:
    """An agent as programs get it. The figures are its main memory's, but `truncated` covers every prompt."""
    main = record.main or MemoryRecord()
    return {
        "id": record.agent_id,
        "name": record.name,
        "path": record.path,
        "tokens": main.tokens,
        "token_limit": main.token_limit,
        "truncated": bool(main.lines_cut or main.lines_cut_beside or record.users_cut),
        "estimated": main.estimated,
        "problem": record.problem or None,
        "runtime": record.runtime,
        "machine": record.machine or None,
        "memories": record.memory_names,
    }


def counts(actor: Actor, shelves: Iterable[Shelf]) -> dict[str, int]:
    """How many agents each of these shelves has, and how many are examples.

    Each is a query of its own, so that an index can answer it. `health` counts the shelves with no index.
    """
    conditions = _shelves()
    wanted = {"examples": Q(example=True)} | {shelf.value: conditions[shelf] for shelf in shelves}
    records = visible(actor)
    return {name: records.filter(condition).count() for name, condition in wanted.items()}


def health(actor: Actor) -> dict[Shelf, int]:
    """How many agents are active, and how many are on each of the `HEALTH_SHELVES`."""
    return _in_one_pass(visible(actor), [Shelf.ACTIVE, *HEALTH_SHELVES])


def count_all(shelves: Iterable[Shelf]) -> dict[Shelf, int]:
    """How many agents of the whole installation are on each of these shelves."""
    return _in_one_pass(in_use(), shelves)


def _in_one_pass(records: QuerySet[AgentRecord], shelves: Iterable[Shelf]) -> dict[Shelf, int]:
    conditions = _shelves()
    # The prefix keeps a count such as `archived` from clashing with the field of that name.
    tallies = records.aggregate(**{f"n_{shelf}": Count("pk", filter=conditions[shelf]) for shelf in shelves})
    return {Shelf(name.removeprefix("n_")): count for name, count in tallies.items()}


def problems() -> list[str]:
    """Messages about the problems that keep agents off the list."""
    catalog = Catalog()
    of_roots = (listing.problem for listing in catalog.listings.values())
    return list(filter(None, (catalog.problem, *catalog.set_aside.values(), *of_roots)))


def owners_and_labels(actor: Actor) -> dict[str, list[str]]:
    """The owners and labels to filter by, among the agents that the actor can see."""
    records = visible(actor)
    owners = User.objects.filter(Exists(records.filter(owner=OuterRef("pk"))))
    labels = Label.objects.filter(Exists(records.filter(labels=OuterRef("pk"))))
    return {
        "owners": sorted(owners.values_list("username", flat=True)),
        "labels": sorted(labels.values_list("name", flat=True)),
    }


def visible(actor: Actor, role: Role = Role.VIEWER) -> QuerySet[AgentRecord]:
    return in_use().filter(access.within_reach(actor, role))


def has_role_on_any(actor: Actor, role: Role) -> bool:
    return access.has_everywhere(actor, role) or visible(actor, role).exists()


def in_use() -> QuerySet[AgentRecord]:
    return scan.in_use(Catalog())


def visible_memories(actor: Actor) -> QuerySet[MemoryRecord]:
    return MemoryRecord.objects.filter(agent__in=visible(actor)).select_related("agent")


def most_cut(actor: Actor) -> QuerySet[MemoryRecord]:
    active = visible_memories(actor).filter(agent__gone=False, agent__archived=False)
    own = active.filter(end_user=None, agent__recalled_at=None)
    cut = own.alias(lost=F("lines_cut") + F("lines_cut_beside")).filter(
        Q(lost__gt=0) | Q(agent__users_cut__gt=0)
    )
    return cut.order_by("-lost", "-agent__users_cut", "pk")


def _shelves() -> dict[Shelf, Q]:
    active = PRESENT & ~Q(runtime=SharedFile.name)
    month_ago = timezone.now() - timedelta(days=30)
    heard_from = Caller.objects.filter(last_seen_at__gt=month_ago).values("memory__agent")
    return {
        Shelf.ACTIVE: active,
        Shelf.ATTENTION: PRESENT & Q(urgency__gte=Urgency.UNSAFE),
        Shelf.CUT: active & (Q(lines_cut__gt=0) | Q(users_cut__gt=0)) & Q(recalled_at=None),
        Shelf.FULL: active & Q(attention=Attention.NEARLY_FULL),
        Shelf.UNREVIEWED: PRESENT & (Q(unreviewed=True) | Q(users_unreviewed__gt=0)),
        Shelf.FLAGGED: PRESENT & IS_RISKY,
        Shelf.SECRETS: PRESENT & Q(has_secret=True),
        Shelf.BROKEN: PRESENT & Q(attention=Attention.BROKEN),
        Shelf.SILENT: active & Q(latest__created_at__lt=month_ago) & ~Q(pk__in=heard_from),
        Shelf.SHARED: PRESENT & Q(runtime=SharedFile.name),
        Shelf.ARCHIVED: Q(gone=False, archived=True),
        Shelf.DELETED: Q(gone=True) & ~Q(latest=None),  # `isnull=False` would make SQLite read every row
    }
