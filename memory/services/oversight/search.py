"""Finding a phrase in all memories."""

from collections.abc import Iterable

from django.db.models import F, QuerySet

from memory.core.text import folded, printable, split_lines
from memory.models import MemoryRecord, Text, Version
from memory.services.access import Actor
from memory.services.agents import fleet
from memory.services.history import texts


def versions_with(actor: Actor, phrase: str) -> QuerySet[Version]:
    """The current versions that have the phrase. Their texts are whole, so the database searches them."""
    found = _visible(actor).filter(
        memory__head=F("pk"), stored_text__folded__contains=folded(printable(phrase))
    )
    return found.select_related("memory__agent", "stored_text")


def in_history(actor: Actor, phrase: str) -> list[int]:
    """The ids of all versions that have the phrase. Use `fetched` to load a page of them."""
    memories = MemoryRecord.objects.filter(agent__in=fleet.visible(actor))
    wanted = folded(printable(phrase))
    having = set(texts.containing(memories, wanted))
    if not having:
        return []
    had_it = Text.objects.filter(memory__in=memories, folded__contains=wanted).values("memory")
    versions = _visible(actor).filter(memory__in=had_it).values_list("pk", "stored_text")
    return [pk for pk, text in versions.iterator() if text in having]


def fetched(actor: Actor, ids: Iterable[int]) -> list[Version]:
    versions = list(_visible(actor).filter(pk__in=list(ids)).select_related("memory__agent", "stored_text"))
    texts.open_versions(versions)
    return versions


def lines_with(version: Version, phrase: str) -> list[tuple[int, str]]:
    numbered = enumerate(split_lines(version.text.content), 1)
    return [(number, line) for number, line in numbered if folded(phrase) in folded(line)]


def _visible(actor: Actor) -> QuerySet[Version]:
    found = Version.objects.filter(memory__agent__in=fleet.visible(actor), stored_text__isnull=False)
    return found.order_by("memory__agent__search_text", "memory_id", "-number")
