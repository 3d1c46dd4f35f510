"""The tools that work on the buffer."""

from collections.abc import Iterable

from memory.core.buffer.consolidation import DEFAULT_SECTION
from memory.core.buffer.kinds import BufferType, Priority
from memory.core.buffer.model import Buffer, BufferResult, Item
from memory.core.text import accept
from memory.core.tools import memory_tools, ticks
from memory.core.tools.definition import Result
from memory.core.tools.workspace import Workspace
from memory.core.writes.result import Written


def store(
    space: Workspace,
    content: str,
    buffer_type: str = BufferType.EPISODIC,
    priority: str = Priority.NORMAL,
    tags: Iterable[str] = (),
) -> Result:
    return _changed(*space.change_buffer(lambda buffer: buffer.store(content, buffer_type, priority, tags)))


def retrieve(space: Workspace, item_id: str) -> Result:
    return _described(space.buffer().get(item_id))


def rehearse(space: Workspace, item_id: str) -> Result:
    return _changed(*space.change_buffer(lambda buffer: buffer.rehearse(item_id)))


def remove(space: Workspace, item_id: str) -> Result:
    return _changed(*space.change_buffer(lambda buffer: buffer.remove(item_id)))


def by_tag(space: Workspace, tag: str) -> Result:
    return _counted("items", [item for item in space.buffer().items if tag.strip() in item.tags])


def by_type(space: Workspace, buffer_type: str) -> Result:
    return _counted("items", [item for item in space.buffer().items if item.buffer_type == buffer_type])


def status(space: Workspace) -> Result:
    return _status(space.buffer())


def interference(space: Workspace) -> Result:
    pairs = _pairs(space.buffer())
    return {"interference_pairs": pairs, "count": len(pairs)}


def candidates(space: Workspace) -> Result:
    return _counted("candidates", space.buffer().candidates)


def consolidate(space: Workspace, item_id: str, section: str = DEFAULT_SECTION) -> Result:
    return _consolidated(item_id, ticks.consolidate(space, item_id, accept(section, "section")))


def tick(space: Workspace) -> Result:
    ticked = ticks.tick(space)
    return {
        "expired_count": len(ticked.result.expired),
        "expired": [_described(item) for item in ticked.result.expired],
        "consolidation_candidates": [_described(item) for item in ticked.buffer.candidates],
        "consolidated": [_consolidated(item_id, written) for item_id, written in ticked.consolidated.items()],
        "notes": ticked.notes,
        **_changed(ticked.result, ticked.buffer),
    }


def clear(space: Workspace) -> Result:
    result, buffer = space.change_buffer(Buffer.clear)
    return {"cleared_count": len(result.removed), **_status(buffer)}


def whole(buffer: Buffer) -> Result:
    """The buffer's whole state, in one result."""
    items = [_described(item) for item in buffer.strongest_first]
    return {**_status(buffer), "items": items, "interference_pairs": _pairs(buffer)}


def _consolidated(item_id: str, written: Written) -> Result:
    return {"item_id": item_id, **memory_tools.described(written)}


def _changed(result: BufferResult, buffer: Buffer) -> Result:
    return {
        **(_described(result.item) if result.item else {}),
        **_status(buffer),
        "evicted": [_described(item) for item in result.evicted],
    }


def _described(item: Item) -> Result:
    return {
        "item_id": item.id,
        "content": item.content,
        "buffer_type": item.buffer_type.value,
        "priority": item.priority.value,
        "tags": list(item.tags),
        "activation": float(item.activation),
        "age_ticks": item.age,
    }


def _counted(key: str, items: list[Item]) -> Result:
    return {key: [_described(item) for item in items], "count": len(items)}


def _pairs(buffer: Buffer) -> list[Result]:
    return [
        {
            "item_ids": [pair.first.id, pair.second.id],
            "shared_tags": list(pair.shared_tags),
            "activation_gap": float(pair.gap),
        }
        for pair in buffer.pairs
    ]


def _status(buffer: Buffer) -> Result:
    return {
        "item_count": len(buffer.items),
        "capacity": buffer.capacity,
        "load": buffer.load,
        "load_level": buffer.load_level.value,
        "full": len(buffer.items) >= buffer.capacity,
    }
