"""Ticking and consolidating from the page. Unlike a tool call, these leave no caller and no log entry."""

from memory.core.tools import ticking
from memory.core.writes.result import Written
from memory.models import Caller
from memory.services import access
from memory.services.access import OpenAgent
from memory.services.sessions import lifetime
from memory.services.sessions.workspace import LiveWorkspace


def tick(agent: OpenAgent, session: str) -> ticking.Ticked:
    """Whatever is consolidated automatically is the agent's write, and not the person's."""
    return ticking.tick(_workspace(access.as_itself(agent, access.PAGE), session))


def consolidate(agent: OpenAgent, session: str, item_id: str) -> Written:
    return ticking.consolidate(_workspace(agent, session), item_id)


def _workspace(agent: OpenAgent, session: str) -> LiveWorkspace:
    return LiveWorkspace(agent, Caller(session=lifetime.checked_session(session)))
