"""Wunderland Memory's library. The names in `__all__` are public; everything else is private.

Importing it loads neither Django nor a vocabulary.
"""

from memory.core.errors import InvalidInput, NotFound, RateLimited, Unauthorized, Unavailable, WunderlandError
from memory.core.prompt.assembly import AgentPrompt
from memory.core.tools.table import tool_schemas
from memory.library.agent import Agent
from memory.library.buffer_client import BufferClient

__all__ = [
    "Agent",
    "AgentPrompt",
    "BufferClient",
    "InvalidInput",
    "NotFound",
    "RateLimited",
    "Unauthorized",
    "Unavailable",
    "WunderlandError",
    "tool_schemas",
]
