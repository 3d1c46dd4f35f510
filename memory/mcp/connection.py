from collections.abc import Callable
from dataclasses import dataclass

from memory.services.access import OpenAgent


@dataclass(frozen=True)
class Connection:
    """What a transport knows of its client. Over HTTP, each request has its own."""

    open_agent: Callable[[], OpenAgent]
    session: str
    read_only: bool = False
