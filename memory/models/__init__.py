"""What files cannot hold: the index, history, live buffers, connections and people."""

from memory.models.agents import AgentRecord, Attention, LiveBuffer
from memory.models.connections import Activity, Caller, Happening, Token
from memory.models.history import Intent, Line, Source, Text, Version
from memory.models.people import Role, SignInLink, User

__all__ = [
    "Activity",
    "AgentRecord",
    "Attention",
    "Caller",
    "Happening",
    "Intent",
    "Line",
    "LiveBuffer",
    "Role",
    "SignInLink",
    "Source",
    "Text",
    "Token",
    "User",
    "Version",
]
