"""Emptying this process's caches, which hold texts and lines of memories."""

import re
import sys

# These hold no text of a memory, and are slow to fill again.
_KEPT = ("memory.core.prompt.vocabulary", "memory.core.prompt.counter", "memory.core.runtimes.known")


def clear_all() -> None:
    """Each `functools` cache at the top of one of our modules is found, so a new one needs no registering."""
    for name, module in list(sys.modules.items()):
        if not name.startswith("memory."):
            continue
        for value in list(vars(module).values()):
            if "cache_clear" in dir(type(value)) and value.__module__ not in _KEPT:
                value.cache_clear()
    re.purge()
