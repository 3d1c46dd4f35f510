"""Checks this machine's agents against their repositories. A synced agent is checked on its own machine.

This runs git, so only a scan and `lint` do it, and never a call.
"""

from contextlib import suppress

from memory.core.errors import Unavailable
from memory.core.findings import dead_references
from memory.core.store import dead_paths
from memory.core.store.location import Location


def refresh(location: Location) -> None:
    """Store the agent's dead references in a file. Its memories are assessed again when that changes."""
    if path := location.dead_paths_file:
        dead = dead_references.of_agent(location)
        with suppress(Unavailable):  # such as a full disk. The next scan tries again
            dead_paths.write(path, dead)
