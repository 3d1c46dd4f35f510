"""The order in which a memory's facts were written, so that a prompt can say which of two is newer."""

from contextlib import suppress

from django.db.models import QuerySet

from memory.core.caches import by_text
from memory.core.markdown.outline import outline
from memory.core.recall.cue import WrittenOrder
from memory.core.store.snapshot import Snapshot
from memory.core.text import version_of
from memory.models import Line, MemoryRecord


def of(snapshot: Snapshot, draft: str | None = None) -> WrittenOrder:
    """A lazy loader of the order, for all the memories in the prompt. A draft's new facts come last."""

    def load() -> dict[str, int]:
        order: dict[str, int] = {}
        beside = [(each.location, each.part.text) for each in snapshot.beside if each.part.text]
        for location, text in [*beside, (snapshot.location, snapshot.text)]:
            with suppress(MemoryRecord.DoesNotExist):  # this text is not in the history yet
                order |= _recorded(text, str(location.root), location.name, location.memory, snapshot.stamps)
        if draft is not None:
            unsaved = set(outline(draft).fact_keys.values()) - set(outline(snapshot.text).fact_keys.values())
            order |= dict.fromkeys(unsaved, max(order.values(), default=0) + 1)
        return order

    return load


def last_arrivals(lines: QuerySet[Line]) -> dict[str, int]:
    """For each line's key, the id of the version in which it was written, or in which it last came back."""
    rows = lines.values_list("key", "written_in_id", "returned_in")
    return {key: max(written_in, returned_in) for key, written_in, returned_in in rows}


@by_text
def _recorded(text: str, root: str, folder: str, name: str, stamps: object) -> dict[str, int]:
    """The id of the version in which each fact was last written or put back, unless that is the first.

    `stamps` is used only in the cache key, since a memory may later have the same text with another history.
    """
    memory = MemoryRecord.objects.only("pk").get(
        agent__root=root, agent__folder=folder, name=name, head__text_id=version_of(text), blame_pending=False
    )
    present = memory.lines.filter(removed_in=None).exclude(written_in__number=1, returned_in=0)
    return last_arrivals(present)
