"""Wunderland Memory's library. The names in `__all__` are public; everything else is private.

Importing it loads neither Django nor a vocabulary. Each name is loaded when it is first used, since a hook
imports this package on every turn and needs almost none of it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from memory.core.errors import InvalidInput, NotFound, RateLimited, Unauthorized, Unavailable, WunderlandError

__all__ = [
    "Agent",
    "AgentPrompt",
    "AsyncAgent",
    "BufferClient",
    "InvalidInput",
    "NotFound",
    "RateLimited",
    "Unauthorized",
    "Unavailable",
    "WunderlandError",
    "tool_schemas",
]

_MODULES = {
    "Agent": "memory.library.agent",
    "AgentPrompt": "memory.core.prompt.agent_prompt",
    "AsyncAgent": "memory.library.async_agent",
    "BufferClient": "memory.library.buffer_client",
    "tool_schemas": "memory.core.tools.table",
}

if TYPE_CHECKING:
    from memory.core.prompt.agent_prompt import AgentPrompt
    from memory.core.tools.table import tool_schemas
    from memory.library.agent import Agent
    from memory.library.async_agent import AsyncAgent
    from memory.library.buffer_client import BufferClient
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
