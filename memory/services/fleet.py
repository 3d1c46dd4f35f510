"""The list of agents."""

from dataclasses import dataclass
from pathlib import Path

from django.db.models import Count, F, Q, QuerySet, TextChoices

from memory.core.catalog import MEMORY_NAME, Catalog
from memory.core.environment import environment
from memory.core.text import folded, printable
from memory.models import AgentRecord, Attention
from memory.services import index
from memory.services.access import Actor


class Shelf(TextChoices):
    ACTIVE = "active", "All"
    ATTENTION = "attention", "Needs attention"
    ARCHIVED = "archived", "Archived"
    DELETED = "deleted", "Deleted"


class Order(TextChoices):
    ATTENTION = "attention", "Attention first"
    NAME = "name", "Name"
    FULLEST = "fullest", "Fullest"
    CHANGED = "changed", "Last changed"


_SHELVES = {
    Shelf.ACTIVE: Q(gone=False, archived=False),
    Shelf.ATTENTION: Q(gone=False, archived=False, attention__gte=Attention.CUT),
    Shelf.ARCHIVED: Q(gone=False, archived=True),
    Shelf.DELETED: Q(gone=True, head__isnull=False),
}
_ORDERS = {
    Order.ATTENTION: [F("attention").desc(), F("lines_cut").desc()],
    Order.NAME: [],
    Order.FULLEST: [F("percent_used").desc()],
    Order.CHANGED: [F("head__created_at").desc(nulls_last=True)],
}


@dataclass(frozen=True)
class Root:
    path: Path
    exists: bool
    problem: str


def listing(
    shelf: Shelf = Shelf.ACTIVE, search: str = "", order: Order = Order.ATTENTION
) -> QuerySet[AgentRecord]:
    records = under_roots().filter(_SHELVES[shelf])
    for word in folded(printable(search)).split()[:10]:
        records = records.filter(search_text__contains=word)
    return records.select_related("head").order_by(*_ORDERS[order], "search_text", "pk")


def current(actor: Actor) -> QuerySet[AgentRecord]:
    """The agents that a program may see, brought up to date."""
    own = actor.token.agent if actor.token else None
    index.scan([own.folder] if own else None)
    return under_roots().filter(pk=own.pk, gone=False).order_by("pk") if own else listing(order=Order.NAME)


def describe(record: AgentRecord) -> dict[str, object]:
    """An agent as programs get it."""
    return {
        "id": record.agent_id,
        "name": record.name,
        "path": str(Path(record.root, record.folder, MEMORY_NAME)),
        "tokens": record.tokens,
        "token_limit": record.token_limit,
        "truncated": record.lines_cut > 0,
        "estimated": record.estimated,
        "problem": record.problem or None,
    }


def counts() -> dict[str, int]:
    """How many agents each shelf has, and how many are examples."""
    tallies = {shelf.value: Count("pk", filter=condition) for shelf, condition in _SHELVES.items()}
    return under_roots().aggregate(examples=Count("pk", filter=Q(example=True)), **tallies)


def roots() -> list[Root]:
    return [Root(root, root.exists(), found.problem) for root, found in Catalog().listings.items()]


def owners_and_labels(actor: Actor) -> dict[str, list[str]]:
    """What there is to filter by, among the agents that the actor can see."""
    fields = {"owners": "owner__username", "labels": "labels__name"}
    return {
        name: sorted(filter(None, visible(actor).values_list(field, flat=True).distinct()))
        for name, field in fields.items()
    }


def visible(actor: Actor) -> QuerySet[AgentRecord]:
    return under_roots().filter(pk=actor.token.agent_id) if actor.token else under_roots()


def under_roots() -> QuerySet[AgentRecord]:
    """The database may also know agents under roots that are not in use, such as the demo's."""
    return AgentRecord.objects.filter(root__in=[str(root) for root in environment().roots])
