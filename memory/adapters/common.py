"""What every adapter does, whatever its framework calls it."""

from collections.abc import Callable
from typing import Any

from memory.core.errors import InvalidInput
from memory.core.tools import guidance, table
from memory.core.tools.definition import Tool
from memory.library.agent import Agent
from memory.library.async_agent import AsyncAgent

UserOf = str | Callable[[Any], str] | None  # a user, or a function that gets the context of a run


class Remembering:
    """One run of a framework's agent is one turn."""

    def __init__(self, memory: Agent | AsyncAgent, group: table.Group, user: UserOf) -> None:
        if not isinstance(memory, Agent | AsyncAgent):
            raise InvalidInput("The memory must come from `memory.Agent.connect` or `memory.Agent.open`.")
        self.memory = AsyncAgent(memory) if isinstance(memory, Agent) else memory
        self._user = user
        self.tools: list[Tool] = table.tools_in(group, model_ticks=False)
        self._guidance = guidance.instructions(group, model_ticks=False)

    def memory_for(self, run: object) -> AsyncAgent:
        """The calling program says whose the run is. The model has no part in that."""
        if self._user is None:
            return self.memory
        return self.memory.for_user(self._user(run) if callable(self._user) else self._user)

    async def instructions(self, run: object, message: str | None) -> str:
        """For one request to the model. Only a run's first request has the user's message, and ticks."""
        if message is None:
            prompt = await self.memory_for(run).build_prompt()
        else:
            prompt = await self.memory_for(run).begin_turn(message)
        return f"{self._guidance}\n\n{prompt.text}"
