"""Ticking and consolidating from the page. Unlike a tool call, these leave no caller and no log entry."""

from dataclasses import replace

from memory.core.buffer.model import Buffer
from memory.core.tools import ticks
from memory.core.writes.result import Written
from memory.services import access
from memory.services.access import OpenAgent
from memory.services.sessions.workspace import LiveWorkspace


class _PersonsWorkspace(LiveWorkspace):
    """Lets a person consolidate an item again. A tool may do so only once, so a removed line stays out."""

    def buffer(self) -> Buffer:
        buffer = super().buffer()
        return replace(buffer, items=[replace(item, consolidated=False) for item in buffer.items])


def tick(agent: OpenAgent, session: str) -> ticks.Ticked:
    """Tick as the agent, so that an automatic consolidation is its write, and not the person's."""
    return ticks.tick(LiveWorkspace(access.as_itself(agent, access.PAGE), session))


def consolidate(agent: OpenAgent, session: str, item_id: str) -> Written:
    return ticks.consolidate(_PersonsWorkspace(agent, session), item_id)
