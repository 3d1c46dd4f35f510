from collections.abc import Callable
from dataclasses import dataclass

from memory.core.tools.table import Group
from memory.services.access import OpenAgent
from memory.services.sessions.calling import Way


@dataclass(frozen=True)
class McpCaller:
    """Who is at the other end of a connection or a request."""

    open_agent: Callable[[], OpenAgent]
    session: str
    way: Way
    tools: Group = "all"
    read_only: bool = False
