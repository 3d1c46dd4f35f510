"""Wunderland Memory's library. The names in `__all__` are public; everything else is private.

Importing it loads neither Django nor a vocabulary.
"""

from memory.core.errors import InvalidInput, NotFound, RateLimited, Unauthorized, Unavailable, WunderlandError
from memory.core.library.agent import Agent
from memory.core.library.buffer_client import BufferClient
from memory.core.prompt import AgentPrompt
from memory.core.tools.table import tool_schemas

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
