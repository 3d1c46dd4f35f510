"""The list of agents."""

from dataclasses import dataclass
from pathlib import Path

from django.db.models import Count, F, Q, QuerySet, TextChoices

from memory.core.catalog import Catalog
from memory.core.environment import environment
from memory.core.text import folded, printable
from memory.models import AgentRecord, Attention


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


def counts() -> dict[str, int]:
    """How many agents each shelf has, and how many are examples."""
    tallies = {shelf.value: Count("pk", filter=condition) for shelf, condition in _SHELVES.items()}
    return under_roots().aggregate(examples=Count("pk", filter=Q(example=True)), **tallies)


def roots() -> list[Root]:
    return [Root(root, root.exists(), found.problem) for root, found in Catalog().listings.items()]


def under_roots() -> QuerySet[AgentRecord]:
    """The database may also know agents under roots that are not in use, such as the demo's."""
    return AgentRecord.objects.filter(root__in=[str(root) for root in environment().roots])
