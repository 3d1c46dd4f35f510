"""The memory that a request names. An agent can read it even while the database is busy, full or damaged.

The database is tried first, with a short timeout. If that fails, the answer is made from the files alone, and
the session is marked so that its next update cannot remove lines.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from memory.core import lock_queues, process_pool
from memory.core.errors import Busy, Unavailable, WunderlandError
from memory.core.names import checked_session
from memory.core.prompt.agent_prompt import AgentPrompt
from memory.core.recall.cue import Cue
from memory.core.store import unrecorded
from memory.core.store.snapshot import Snapshot
from memory.core.tools import memory_tools, table
from memory.core.tools.definition import Effect, Result
from memory.core.tools.handlers import HANDLERS
from memory.models import AgentRecord, Caller
from memory.services import database, transactions
from memory.services.access import Actor, OpenAgent
from memory.services.agents import open_agents
from memory.services.call_sql import CallerName
from memory.services.sessions import buffers, calls
from memory.services.sessions.calls import Recipient
from memory.services.sessions.workspace import FilesWorkspace

_UNRECORDED = (
    "This read could not be recorded, so an update that removes a line will get a conflict the first time. "
    "edit_working_memory works as usual."
)
_T = TypeVar("_T")

logger = logging.getLogger(__name__)


@dataclass
class NamedMemory:
    actor: Actor
    agent: str | AgentRecord  # an empty id means the agent that the actor's token belongs to
    memory: str = ""
    user: str | None = None
    was_opened: bool = False

    def __post_init__(self) -> None:
        self.agent = self.agent or (self.actor.token and self.actor.token.agent) or ""

    def open(self, session: str, key: str = "") -> OpenAgent:
        """Open the memory for a call. `key` identifies the caller, and defaults to the actor's connection."""
        key = key or self.actor.connection_key
        proposer = Caller.proposer(self.actor.caller_key if self.actor.token else key)
        caller = CallerName(_storable(session), key, proposer)
        agent = open_agents.open_for_call(self.agent, self.actor, self.memory, self.user, caller)
        self.was_opened = True
        return agent

    def call_tool(self, session: str, sent: object, size: int = 0, *, news: bool = True) -> Result:
        """A large call runs entirely in the process pool, since its answer costs as much as its write."""
        if process_pool.is_for(size):
            work = partial(database.in_worker, partial(self.call_tool, session, sent, news=news))
            return process_pool.run(self.open(session).id, work)
        return self.tool_or_from_files(
            lambda: calls.call_tool(self.open(session), session, sent, with_news=news), session, sent
        )

    def read_memory(self, session: str) -> Result:
        return self.or_from_files(
            lambda: calls.read_memory(self.open(session), session),
            lambda snapshot: _noted(memory_tools.read(FilesWorkspace(snapshot, session))),
        )

    def prompt(self, session: str, budget: int | None = None, message: str = "") -> AgentPrompt:
        return self.or_from_files(
            lambda: calls.serve_prompt(self.open(session), session, budget, message=message),
            lambda snapshot: prompt_from_files(snapshot, session, budget, message),
        )

    def turn(
        self, session: str, budget: int | None, message: str, earlier: Sequence[str] = ()
    ) -> AgentPrompt:
        """Begin a turn. If it has to be served from the files, the buffer is not ticked."""
        return self.or_from_files(
            lambda: calls.begin_turn(self.open(session), session, message, budget, earlier=earlier),
            lambda snapshot: prompt_from_files(snapshot, session, budget, message, earlier=earlier),
        )

    def tool_or_from_files(
        self, usual: Callable[[], Result], session: str, sent: object, group: table.Group = "all"
    ) -> Result:
        """Run `usual`. If the database fails and the tool only reads the memory, answer from the files."""
        try:
            tool, arguments = table.parse_call(sent, group)
        except WunderlandError:
            return usual()  # which logs the refusal
        if tool.group != "memory" or tool.effect is not Effect.READS:
            return usual()
        return self.or_from_files(
            usual,
            lambda snapshot: _noted(HANDLERS[tool.name](FilesWorkspace(snapshot, session), **arguments)),
        )

    def or_from_files(self, usual: Callable[[], _T], from_files: Callable[[Snapshot], _T]) -> _T:
        try:
            with database.reporting_faults(), transactions.short_lock_timeout(), lock_queues.impatient():
                return usual()
        except Unavailable as error:
            with database.reporting_faults():
                location = open_agents.locate(self.agent, self.actor, self.memory, self.user)
            if location is None or location.is_shared:
                raise  # the database's error reveals nothing about agents that the caller may not see
            # `Busy` only means that a large change is being recorded, which needs no warning.
            level = logging.INFO if isinstance(error, Busy) else logging.WARNING
            logger.log(level, "%s is served from its files alone. %s", location.id, error)
            return from_files(Snapshot.take(location))


def _storable(session: str) -> str:
    """The session's name, or "" if it is invalid. That is refused later, after the role is checked."""
    try:
        return checked_session(session)
    except WunderlandError:
        return ""


def _noted(answer: Result) -> Result:
    return answer | {"notes": [*answer["notes"], _UNRECORDED]}


def prompt_from_files(
    snapshot: Snapshot,
    session: str | None,
    budget: int | None,
    message: str,
    recipient: Recipient = Recipient.PROGRAM,
    earlier: Sequence[str] = (),
) -> AgentPrompt:
    """Build a prompt without the database. With no session, it does not count as shown to anyone."""
    location = snapshot.location
    if not (location.user or location.is_main):
        snapshot = Snapshot.take(location.of(location.runtime.main))
    name = checked_session(session or "")
    items = buffers.if_readable(snapshot, name).strongest_first
    served, _ = recipient.served(snapshot, Cue(message, items, earlier=earlier), budget)
    if session is not None:
        for each in snapshot.carried:
            unrecorded.mark(each.location, name)
    return served
