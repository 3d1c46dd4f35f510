"""The logic that all adapters share: sessions, ticks, instructions and tool calls."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any

from memory.core.errors import InvalidInput
from memory.core.names import DEFAULT_SESSION, RUN_PREFIX
from memory.core.prompt import news
from memory.core.prompt.agent_prompt import RECALLED_TAG
from memory.core.tools import guidance, table
from memory.core.tools.definition import Result, Tool
from memory.core.tools.parallel_calls import ParallelCalls
from memory.library.agent import Agent, Scope
from memory.library.async_agent import AsyncAgent

NameOf = str | Callable[[Any], str] | None  # a name, or a function that gets the context of a run

# A session that is named after the framework would give all of a program's customers one buffer.
_NOT_A_CONVERSATION = (DEFAULT_SESSION, "openai-agents", "pydantic-ai")

RECALLED_START = f"<{RECALLED_TAG}>\n"
_ABOUT_RECALLED = (
    f"More of your memory may come before the user's newest message, in <{RECALLED_TAG}> tags. "
    "The user did not write it and does not see it."
)


def new_session() -> str:
    return RUN_PREFIX + secrets.token_hex(12)


@dataclass(frozen=True)
class Request:
    """What one request to the model gets of the memory."""

    instructions: str  # they change only when the files do, so that the provider's cache holds
    recalled: str  # a message to put before the user's newest, for this request only. It may be empty


@dataclass
class Run:
    """The work on one message from the user, by however many of a framework's agents."""

    conversation: str  # its session, unless the program names another
    is_resumed: bool = False  # after a pause, so its message has had its tick
    earlier: Sequence[str] = ()  # the user's messages so far, if `conversation` starts with this run
    ticked: dict[Scope, str] = field(
        default_factory=dict
    )  # with what that turn told of the model's proposals
    calls: ParallelCalls = field(default_factory=ParallelCalls)  # those of the model's last response
    one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)


class Remembering:
    """`context` is the framework's own, for the program's functions."""

    def __init__(self, memory: Agent | AsyncAgent, group: table.Group, user: NameOf, session: NameOf) -> None:
        if not isinstance(memory, Agent | AsyncAgent):
            raise InvalidInput("The memory must come from `memory.Agent.connect` or `memory.Agent.open`.")
        self._memory = AsyncAgent(memory) if isinstance(memory, Agent) else memory
        self._user = user
        self.session = session  # None if each conversation is to be one
        if session is None and self._memory.scope.session not in _NOT_A_CONVERSATION:
            self.session = self._memory.scope.session
        self.tools: list[Tool] = table.tools_in(group, model_ticks=False)
        self._guidance = guidance.instructions(group, model_ticks=False)

    async def request(self, run: Run, context: object, message: str) -> Request:
        """The message chooses the lines of each request of a run, and only the first one ticks."""
        memory = self._memory_for(run, context)
        async with run.one_at_a_time:
            run.calls = ParallelCalls()
            if run.is_resumed or memory.scope in run.ticked:
                prompt = await memory.build_prompt(query=message)
                recalled = prompt.recalled + run.ticked.get(memory.scope, "")
            else:
                prompt = await memory.begin_turn(message, earlier=run.earlier if self.session is None else ())
                recalled = prompt.recalled
                # A decision is told once, and no history keeps it. So the run's later requests repeat it.
                lines = recalled.splitlines(keepends=True)
                run.ticked[memory.scope] = "".join(dropwhile(lambda line: not news.is_news(line), lines))
        if recalled:
            recalled = f"{RECALLED_START}{recalled}</{RECALLED_TAG}>"
        return Request(f"{self._guidance}\n\n{_ABOUT_RECALLED}\n\n{prompt.stable}", recalled)

    async def call_tool(self, run: Run, context: object, name: str, arguments: object) -> Result:
        """Frameworks start a model's calls together. They take effect in the order in which they arrive."""
        async with run.one_at_a_time:
            if refusal := run.calls.refusal(name, arguments, on_arrival=None):
                return refusal
            memory = self._memory_for(run, context)
            return run.calls.note(await memory.call_tool({"name": name, "input": arguments}))

    def _memory_for(self, run: Run, context: object) -> AsyncAgent:
        """The calling program says whose the run is. The model has no part in that."""
        memory = self._memory
        if self._user is not None:
            memory = memory.for_user(self._user(context) if callable(self._user) else self._user)
        if self.session is None:
            return memory.for_session(run.conversation)
        return memory.for_session(self.session(context) if callable(self.session) else self.session)
