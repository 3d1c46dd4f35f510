"""The function that runs each tool in `table.py`. It takes a `Workspace` and the tool's arguments.

These are kept out of the table so that a client can offer the tools without the code behind them.
"""

from collections.abc import Callable

from memory.core.tools import buffer_tools, memory_tools
from memory.core.tools.definition import Result

HANDLERS: dict[str, Callable[..., Result]] = {
    "read_working_memory": memory_tools.read,
    "update_working_memory": memory_tools.update,
    "edit_working_memory": memory_tools.edit,
    "store_item": buffer_tools.store,
    "retrieve_item": buffer_tools.retrieve,
    "rehearse_item": buffer_tools.rehearse,
    "remove_item": buffer_tools.remove,
    "retrieve_by_tag": buffer_tools.by_tag,
    "retrieve_by_type": buffer_tools.by_type,
    "buffer_status": buffer_tools.status,
    "find_interference": buffer_tools.interference,
    "consolidation_candidates": buffer_tools.candidates,
    "consolidate_item": buffer_tools.consolidate,
    "tick_buffer": buffer_tools.tick,
    "clear_buffer": buffer_tools.clear,
}
