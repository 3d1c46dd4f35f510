"""For Pydantic AI."""

from collections.abc import Callable
from typing import Any

from memory.adapters.common import Remembering
from memory.core.tools.definition import Tool
from memory.core.tools.table import Group
from memory.core.tools.workspace import Result
from memory.library.agent import Agent
from memory.library.async_agent import AsyncAgent

try:
    import pydantic_ai
except ModuleNotFoundError as error:
    error.add_note("This adapter needs Pydantic AI: pip install pydantic-ai-slim")
    raise

__all__ = ["memory_toolset"]


def memory_toolset(
    memory: Agent | AsyncAgent,
    tools: Group = "all",
    *,
    user: str | Callable[[pydantic_ai.RunContext[Any]], str] | None = None,
    session: str | Callable[[pydantic_ai.RunContext[Any]], str] | None = None,
) -> pydantic_ai.AbstractToolset[Any]:
    """For an agent's `toolsets`: the memory after its instructions, the tools, and a tick in each run.

    `user` names an end user, and `session` a conversation. Either may be a function of the run.
    """
    return _MemoryToolset(Remembering(memory, tools, user, session))


class _MemoryToolset(pydantic_ai.FunctionToolset[Any]):
    def __init__(self, remembering: Remembering) -> None:
        tools = [_converted(tool, remembering) for tool in remembering.tools]
        super().__init__(tools, instructions=self._instructions_for)
        self._remembering = remembering
        self._begun = False

    async def for_run(self, ctx: pydantic_ai.RunContext[Any]) -> "_MemoryToolset":
        return _MemoryToolset(self._remembering)

    async def _instructions_for(self, ctx: pydantic_ai.RunContext[Any]) -> str:
        parts = [ctx.prompt] if isinstance(ctx.prompt, str) else ctx.prompt or []
        message = "\n".join(part for part in parts if isinstance(part, str))
        text = await self._remembering.instructions(ctx, message, is_first=not self._begun)
        self._begun = True
        return text


def _converted(tool: Tool, remembering: Remembering) -> pydantic_ai.Tool[Any]:
    async def call(ctx: pydantic_ai.RunContext[Any], /, **arguments: object) -> Result:
        return await remembering.memory_for(ctx).call_tool({"name": tool.name, "input": arguments})

    return pydantic_ai.Tool.from_schema(call, tool.name, tool.description, tool.schema, takes_ctx=True)
