"""`BufferClient`, a buffer that works by itself, and the same methods for an agent's buffer."""

from collections.abc import Callable, Iterable

from memory.core.errors import from_code
from memory.core.tools.definition import Result
from memory.library.backend import local_backend


class BufferClient:
    """One buffer, kept in RAM and safe to share between threads. Results are plain dicts.

    Bad arguments raise `InvalidInput`, and an unknown item raises `NotFound`.
    """

    def __init__(self) -> None:
        workspace = local_backend("BufferClient")()
        self._call_tool: Callable[[Result], Result] = workspace.call_tool

    def store_item(
        self, content: str, buffer_type: str = "episodic", priority: str = "normal", tags: Iterable[str] = ()
    ) -> Result:
        """Add an item. If the buffer is full, the weakest is evicted, and that may be this one."""
        listed = list(tags) if isinstance(tags, Iterable) and not isinstance(tags, str) else tags
        return self._call(
            "store_item", content=content, buffer_type=buffer_type, priority=priority, tags=listed
        )

    def retrieve_item(self, item_id: str) -> Result:
        return self._call("retrieve_item", item_id=item_id)

    def rehearse_item(self, item_id: str) -> Result:
        """Boost an item's activation and reset its age."""
        return self._call("rehearse_item", item_id=item_id)

    def remove_item(self, item_id: str) -> Result:
        return self._call("remove_item", item_id=item_id)

    def retrieve_by_tag(self, tag: str) -> Result:
        return self._call("retrieve_by_tag", tag=tag)

    def retrieve_by_type(self, buffer_type: str) -> Result:
        return self._call("retrieve_by_type", buffer_type=buffer_type)

    def buffer_status(self) -> Result:
        return self._call("buffer_status")

    def find_interference(self) -> Result:
        """The pairs of items that may be confused: one type, a shared tag, close activations."""
        return self._call("find_interference")

    def consolidation_candidates(self) -> Result:
        """The items that are strong enough to be worth keeping in the memory file."""
        return self._call("consolidation_candidates")

    def consolidate_item(self, item_id: str, section: str | None = None) -> Result:
        """Append a candidate to the memory file. Only an `Agent`'s buffer has one."""
        return self._call("consolidate_item", item_id=item_id, section=section)

    def tick_buffer(self) -> Result:
        """Let one tick pass: every item decays and ages, and the spent ones expire."""
        return self._call("tick_buffer")

    def update_working_memory(self) -> Result:
        """Another name for `tick_buffer`. The tool of this name replaces the memory file."""
        return self.tick_buffer()

    def clear_buffer(self) -> Result:
        return self._call("clear_buffer")

    def _call(self, name: str, **arguments: object) -> Result:
        answer = self._call_tool({"name": name, "input": arguments})
        if not answer["success"]:
            raise from_code(answer["error"]["code"], answer["error"]["message"])
        output: Result = answer["output"]
        return output


class AgentBuffer(BufferClient):
    """The same methods, on the buffer that an agent's tools use."""

    def __init__(self, call_tool: Callable[[Result], Result]) -> None:
        self._call_tool = call_tool
