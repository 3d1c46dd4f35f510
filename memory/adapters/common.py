"""What every adapter does, whatever its framework calls it."""

from collections.abc import Callable
from typing import Any

from memory.core.errors import InvalidInput
from memory.core.tools import guidance, table
from memory.core.tools.definition import Tool
from memory.library.agent import Agent
from memory.library.async_agent import AsyncAgent

NameOf = str | Callable[[Any], str] | None  # a name, or a function that gets the context of a run


class Remembering:
    """One run of a framework's agent is one turn."""

    def __init__(self, memory: Agent | AsyncAgent, group: table.Group, user: NameOf, session: NameOf) -> None:
        if not isinstance(memory, Agent | AsyncAgent):
            raise InvalidInput("The memory must come from `memory.Agent.connect` or `memory.Agent.open`.")
        self.memory = AsyncAgent(memory) if isinstance(memory, Agent) else memory
        self._user = user
        self._session = session
        self.tools: list[Tool] = table.tools_in(group, model_ticks=False)
        self._guidance = guidance.instructions(group, model_ticks=False)

    def memory_for(self, run: object) -> AsyncAgent:
        """The calling program says whose the run is. The model has no part in that."""
        memory = self.memory
        if self._user is not None:
            memory = memory.for_user(self._user(run) if callable(self._user) else self._user)
        if self._session is not None:
            memory = memory.for_session(self._session(run) if callable(self._session) else self._session)
        return memory

    async def instructions(self, run: object, message: str, *, is_first: bool) -> str:
        """For one request to the model. The message chooses the lines of each, and only the first ticks."""
        memory = self.memory_for(run)
        prompt = await (memory.begin_turn(message) if is_first else memory.build_prompt(query=message))
        return f"{self._guidance}\n\n{prompt.text}"
