"""What every adapter does, whatever its framework calls it."""

from memory.core.errors import InvalidInput
from memory.core.tools import guidance, table
from memory.core.tools.definition import Tool
from memory.library.agent import Agent
from memory.library.async_agent import AsyncAgent


class Remembering:
    """One run of a framework's agent is one turn."""

    def __init__(self, memory: Agent | AsyncAgent, group: table.Group) -> None:
        if not isinstance(memory, Agent | AsyncAgent):
            raise InvalidInput("The memory must come from `memory.Agent.connect` or `memory.Agent.open`.")
        self.memory = AsyncAgent(memory) if isinstance(memory, Agent) else memory
        self.tools: list[Tool] = table.tools_in(group, model_ticks=False)
        self._guidance = guidance.instructions(group, model_ticks=False)

    async def instructions(self, message: str | None) -> str:
        """For one request to the model. Only a run's first request has the user's message, and ticks."""
        if message is None:
            prompt = await self.memory.build_prompt()
        else:
            prompt = await self.memory.begin_turn(message)
        return f"{self._guidance}\n\n{prompt.text}"
