"""The buffer as a library, with plain dicts for results."""

import threading
from collections.abc import Iterable
from typing import Any

from memory.core.buffer import Buffer, BufferType, Item, Outcome, choose

Result = dict[str, Any]


class BufferClient:
    """One buffer, kept in RAM and safe to share between threads.

    Bad arguments raise `InvalidInput`, and an unknown item raises `NotFound`.
    """

    def __init__(self) -> None:
        self._buffer = Buffer()
        self._lock = threading.Lock()

    def store_item(
        self, content: str, buffer_type: str = "episodic", priority: str = "normal", tags: Iterable[str] = ()
    ) -> Result:
        """Add an item. If the buffer is full, the weakest is evicted, and that may be this one."""
        with self._lock:
            return self._changed(self._buffer.store(content, buffer_type, priority, tags))

    def retrieve_item(self, item_id: str) -> Result:
        with self._lock:
            return _described(self._buffer.get(item_id))

    def rehearse_item(self, item_id: str) -> Result:
        """Boost an item's activation and reset its age."""
        with self._lock:
            return self._changed(self._buffer.rehearse(item_id))

    def remove_item(self, item_id: str) -> Result:
        with self._lock:
            return self._changed(self._buffer.remove(item_id))

    def retrieve_by_tag(self, tag: str) -> Result:
        with self._lock:
            return _counted("items", [item for item in self._buffer.items if tag in item.tags])

    def retrieve_by_type(self, buffer_type: str) -> Result:
        wanted = choose(BufferType, buffer_type, "buffer_type")
        with self._lock:
            return _counted("items", [item for item in self._buffer.items if item.buffer_type is wanted])

    def buffer_status(self) -> Result:
        with self._lock:
            return _status(self._buffer)

    def find_interference(self) -> Result:
        """The pairs of items that may be confused: one type, a shared tag, close activations."""
        with self._lock:
            pairs = [
                {
                    "item_ids": [pair.first.id, pair.second.id],
                    "shared_tags": list(pair.shared_tags),
                    "activation_gap": float(pair.gap),
                }
                for pair in self._buffer.pairs
            ]
        return {"interference_pairs": pairs, "count": len(pairs)}

    def consolidation_candidates(self) -> Result:
        """The items that are strong enough to be worth keeping in the memory file."""
        with self._lock:
            return _counted("candidates", self._buffer.candidates)

    def tick_buffer(self) -> Result:
        """Let one tick pass: every item decays and ages, and the spent ones expire."""
        with self._lock:
            outcome = self._buffer.tick()
            return {
                "expired_count": len(outcome.expired),
                "expired": [_described(item) for item in outcome.expired],
                "consolidation_candidates": [_described(item) for item in self._buffer.candidates],
                **self._changed(outcome),
            }

    def update_working_memory(self) -> Result:
        """Another name for `tick_buffer`."""
        return self.tick_buffer()

    def clear_buffer(self) -> Result:
        with self._lock:
            count = len(self._buffer.items)
            return {"cleared_count": count, **self._changed(self._buffer.clear())}

    def _changed(self, outcome: Outcome) -> Result:
        return {
            **(_described(outcome.item) if outcome.item else {}),
            **_status(self._buffer),
            "evicted": [_described(item) for item in outcome.evicted],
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


def _status(buffer: Buffer) -> Result:
    return {
        "item_count": len(buffer.items),
        "capacity": buffer.capacity,
        "load": buffer.load,
        "load_level": buffer.load_level.value,
        "full": len(buffer.items) >= buffer.capacity,
    }
