"""Ticks a buffer and consolidates its items, for both the tools and the page's buttons."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from memory.core import lock_queues
from memory.core.buffer.consolidation import CONSOLIDATED, DEFAULT_SECTION
from memory.core.buffer.model import Buffer, BufferResult
from memory.core.errors import Frozen, NotFound, WunderlandError
from memory.core.messages import plural
from memory.core.recall import mentions
from memory.core.tools import memory_tools
from memory.core.tools.workspace import Workspace
from memory.core.writes.result import Written
from memory.core.writes.tool_changes import Consolidate


@dataclass(frozen=True)
class Ticked:
    result: BufferResult
    buffer: Buffer
    consolidated: dict[str, Written]  # by item id
    notes: list[str]  # why other items that were due could not be consolidated


@dataclass(frozen=True)
class Tick:
    """One change to a buffer: rehearse the items that the user's message names, and then age all items."""

    message: str = field(default="", repr=False)

    def __call__(self, buffer: Buffer) -> BufferResult:
        for item in mentions.named_in(self.message, buffer.items):
            buffer.rehearse(item.id)
        return buffer.tick()


def tick(space: Workspace, message: str = "") -> Ticked:
    """Age every item, and consolidate those that have become due."""
    result, buffer = space.change_buffer(Tick(message))
    consolidated = {}
    notes = []
    for item in buffer.due:
        try:
            consolidated[item.id] = consolidate(space, item.id)
        except Frozen as error:
            notes.append(f"{plural(len(buffer.due), 'item')} could not be consolidated. {error}")
            break
        except WunderlandError as error:  # the tick has happened, so it must not be reported as failed
            notes.append(f"Item {item.id} could not be consolidated. {error}")
    return Ticked(result, buffer, consolidated, notes)


def begin_turn(space: Workspace, message: str, budget: int | None) -> Ticked:
    """Tick, but first raise any error that the prompt would raise, so that a retry does not tick twice."""
    snapshot = space.current()
    if snapshot.error:
        raise snapshot.error
    snapshot.budget_in(snapshot.view, budget)
    if space.seen.edited_at:
        space.seen = replace(space.seen, edited_at=0)
    with lock_queues.impatient():  # do not delay the prompt. A due item is consolidated on a later turn
        return tick(space, message)


def consolidate(space: Workspace, item_id: str, section: str = DEFAULT_SECTION) -> Written:
    """Append a candidate to the memory file, once."""
    written = memory_tools.apply_edit(space, Consolidate(space.buffer(), item_id, section), CONSOLIDATED)
    with suppress(NotFound):  # it expired during the write
        space.change_buffer(lambda buffer: buffer.mark_consolidated(item_id))
    return written
