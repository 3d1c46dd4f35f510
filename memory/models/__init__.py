"""What files cannot hold: the index, history, live buffers and people."""

from memory.models.agents import AgentRecord, Attention, LiveBuffer
from memory.models.history import Intent, Line, Source, Text, Version
from memory.models.people import SignInLink, User

__all__ = [
    "AgentRecord",
    "Attention",
    "Intent",
    "Line",
    "LiveBuffer",
    "SignInLink",
    "Source",
    "Text",
    "User",
    "Version",
]
