"""Finding a phrase in all memories."""

from django.db.models import F, QuerySet

from memory.core.text import folded, printable, split_lines
from memory.models import Version
from memory.services.access import Actor
from memory.services.agents import fleet


def versions_with(actor: Actor, phrase: str, *, history: bool = False) -> QuerySet[Version]:
    found = Version.objects.filter(
        memory__agent__in=fleet.visible(actor), text__folded__contains=folded(printable(phrase))
    )
    found = found if history else found.filter(memory__head=F("pk"))
    return found.select_related("memory__agent", "text").order_by(
        "memory__agent__search_text", "memory_id", "-number"
    )


def lines_with(version: Version, phrase: str) -> list[tuple[int, str]]:
    numbered = enumerate(split_lines(version.text.content), 1)
    return [(number, line) for number, line in numbered if folded(phrase) in folded(line)]
