"""The logic that all adapters share: sessions, ticks, instructions, tool calls and outages."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any

from memory.core.errors import Conflict, InvalidInput, Unavailable, failure
from memory.core.names import DEFAULT_SESSION, RUN_PREFIX, checked_session
from memory.core.prompt import news
from memory.core.prompt.agent_prompt import RECALLED_TAG
from memory.core.text import printable, version_of
from memory.core.tools import guidance, table
from memory.core.tools.definition import Result, Tool
from memory.core.tools.parallel_calls import ParallelCalls
from memory.library.agent import Agent, Scope
from memory.library.async_agent import AsyncAgent, synchronous
from memory.library.http import NotSent

logger = logging.getLogger(__name__)

NameOf = str | Callable[[Any], str] | None  # a name, or a function of the framework's context for a run

# These sessions name no conversation. Using one would give all of a program's users the same buffer.
_NOT_A_CONVERSATION = (DEFAULT_SESSION, "openai-agents", "pydantic-ai")

RECALLED_START = f"<{RECALLED_TAG}>\n"
_ABOUT_RECALLED = (
    f"More of your memory may come before the user's newest message, in <{RECALLED_TAG}> tags. "
    "The user did not write it and does not see it."
)

_NO_MEMORY = "Your memory cannot be reached right now, so it is not shown. Do not take it to be empty."
_NOT_SENT = "The memory cannot be reached right now. Nothing was saved or read."
_NO_ANSWER = (
    "The memory did not answer, so it is not known whether this call took effect. Check before you repeat it."
)
_BLIND_UPDATE = (
    "Nothing was saved: this update would replace a memory that you were not shown. Read the memory first."
)


def new_session() -> str:
    return RUN_PREFIX + secrets.token_hex(12)


def session_for(conversation_id: str) -> str:
    """A framework's id for a conversation, or its hash if the id is not a valid session name."""
    try:
        return checked_session(conversation_id)
    except InvalidInput:
        return version_of(printable(conversation_id))


@dataclass(frozen=True)
class Request:
    """What an adapter adds to one request to the model."""

    instructions: str  # These change only when the memory does, so the provider can cache them.
    recalled: str  # A message to put before the user's newest, in this request only. It may be empty.


@dataclass
class Run:
    """The work on one message from the user. It may take several requests, and several agents."""

    conversation: str  # the session to use, unless the program names one
    is_resumed: bool = False  # The run was paused, and its message has already ticked.
    earlier: Sequence[
        str
    ] = ()  # the user's earlier messages, if the session is new but the conversation is not
    # The buffers that have ticked, by agent id and scope, with the decisions on proposals that each reported.
    ticked: dict[tuple[str, Scope], str] = field(default_factory=dict)
    had_memory: bool = True  # False if the last request went to the model without the memory
    calls: ParallelCalls = field(default_factory=ParallelCalls)  # the calls in the model's last response
    one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)


class Adapter:
    """The part of an adapter that knows no framework.

    `context` is the framework's own object. Only the program's `user` and `session` functions use it.
    """

    def __init__(self, memory: Agent | AsyncAgent, group: table.Group, user: NameOf, session: NameOf) -> None:
        if not isinstance(memory, Agent | AsyncAgent):
            raise InvalidInput("The memory must come from `memory.Agent.connect` or `memory.Agent.open`.")
        self._memory = synchronous(memory)
        self._user = user
        self.session = session  # None if each conversation gets its own
        if session is None and memory.scope.session not in _NOT_A_CONVERSATION:
            self.session = memory.scope.session
        self.tools: list[Tool] = table.tools_in(group, model_ticks=False)
        self._guidance = f"{guidance.instructions(group, model_ticks=False)}\n\n{_ABOUT_RECALLED}"

    def request(self, run: Run, context: object, message: str) -> Request:
        """Every request of a run recalls lines for `message`. The first that reaches the server ticks."""
        return self._request(run, self._memory_for(run, context), message)

    async def arequest(self, run: Run, context: object, message: str) -> Request:
        memory = self._memory_for(run, context)
        async with run.one_at_a_time:
            return await asyncio.to_thread(self._request, run, memory, message)

    def call_tool(self, run: Run, context: object, name: str, arguments: object) -> Result:
        """The caller must make the calls of one response one at a time, in order."""
        return _call_tool(run, self._memory_for(run, context), name, arguments)

    async def acall_tool(self, run: Run, context: object, name: str, arguments: object) -> Result:
        """Calls that a framework starts together take effect in the order in which they arrive."""
        memory = self._memory_for(run, context)
        async with run.one_at_a_time:
            return await asyncio.to_thread(_call_tool, run, memory, name, arguments)

    def _request(self, run: Run, memory: Agent, message: str) -> Request:
        run.calls = ParallelCalls()
        try:
            if run.is_resumed or (memory.id, memory.scope) in run.ticked:
                prompt = memory.build_prompt(query=message)
                recalled = prompt.recalled + run.ticked.get((memory.id, memory.scope), "")
            else:
                prompt = memory.begin_turn(message, earlier=run.earlier if self.session is None else ())
                recalled = prompt.recalled
                # The server reports a decision only once, so we repeat it in the run's later requests.
                decisions = dropwhile(lambda line: not news.is_news(line), recalled.splitlines(keepends=True))
                run.ticked[memory.id, memory.scope] = "".join(decisions)
        except Unavailable as error:
            if not memory.optional:
                raise
            logger.warning("A request goes to the model without the memory. %s", error)
            run.had_memory = False
            return Request(f"{self._guidance}\n\n{_NO_MEMORY}", "")
        run.had_memory = True
        if recalled:
            recalled = f"{RECALLED_START}{recalled}</{RECALLED_TAG}>"
        return Request(f"{self._guidance}\n\n{prompt.stable}", recalled)

    def _memory_for(self, run: Run, context: object) -> Agent:
        """The program chooses the user and the session. The model never does."""
        memory = self._memory
        if self._user is not None:
            memory = memory.for_user(self._user(context) if callable(self._user) else self._user)
        if self.session is None:
            return memory.for_session(run.conversation)
        return memory.for_session(self.session(context) if callable(self.session) else self.session)


def _call_tool(run: Run, memory: Agent, name: str, arguments: object) -> Result:
    # The server may be back by now, and would take every line that the update lacks as removed on purpose.
    if name == "update_working_memory" and not run.had_memory:
        return failure(Conflict(_BLIND_UPDATE))
    if refusal := run.calls.refusal(name, arguments, on_arrival=None):
        return refusal
    try:
        return run.calls.note(memory.call_tool({"name": name, "input": arguments}))
    except Unavailable as error:
        if not memory.optional:
            raise
        logger.warning("A call of %s failed, and the run goes on without the memory. %s", name, error)
        return failure(Unavailable(_NOT_SENT if isinstance(error, NotSent) else _NO_ANSWER))
