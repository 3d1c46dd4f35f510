"""Tracks the machines that may still have a purged text. A purge is incomplete until they have synced."""

from collections.abc import Collection
from dataclasses import asdict, dataclass

from memory.models import Link, Purge, Version
from memory.services import lookups


@dataclass(frozen=True)
class Awaited:
    """One machine's copy of one memory."""

    machine: str
    link: int
    memory: str
    last_with_text: int  # the id of the last version that had it


def awaited(texts: Collection[str]) -> list[dict[str, object]]:
    """The machines' copies of memories that ever had one of these texts, unless they have since synced."""
    copies = []
    for link in Link.objects.select_related("machine"):
        versions = Version.objects.filter(memory__agent=link.agent_id, memory__end_user=None).order_by("pk")
        rows = versions.values_list("pk", "memory__name", "text_id")
        last = {name: pk for pk, name, text in rows if text in texts}
        copies += [Awaited(link.machine.name, link.pk, name, pk) for name, pk in last.items()]
    return [asdict(copy) for copy in _behind(copies)]


def still_behind(purge: Purge) -> list[str]:
    """The names of the machines that have not received the purge yet."""
    return sorted({copy.machine for copy in _behind([Awaited(**stored) for stored in purge.awaited])})


def _behind(copies: list[Awaited]) -> list[Awaited]:
    """The copies that lack the purge. A machine whose link is deleted cannot report, so it stays listed."""
    if not copies:
        return []
    arrived = dict(Link.objects.filter(pk__in={copy.link for copy in copies}).values_list("pk", "arrived"))
    return [
        copy
        for copy in copies
        if lookups.version_id((arrived.get(copy.link) or {}).get(copy.memory, "")) <= copy.last_with_text
    ]
