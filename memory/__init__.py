"""Wunderland Memory's library. The names in `__all__` are public; everything else is private.

Importing it loads neither Django nor a vocabulary.
"""

from memory.core.client import BufferClient
from memory.core.errors import InvalidInput, NotFound, WunderlandError

__all__ = ["BufferClient", "InvalidInput", "NotFound", "WunderlandError"]
