"""Memory for Pydantic AI, as a toolset."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

from memory.adapters.common import RECALLED_START, Adapter, Run, new_session, session_for
from memory.core.names import RUN_PREFIX
from memory.core.tools.definition import Result, Tool
from memory.core.tools.table import Group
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
    """A toolset that adds the memory to each request, offers its tools, and ticks once in each run.

    `user` names an end user, and `session` a conversation. Either may be a function of the run.
    """
    return _MemoryToolset(Adapter(memory, tools, user, session))


class _MemoryToolset(pydantic_ai.FunctionToolset[Any]):
    """A toolset can add to a request only through the run's history.

    So the recalled part is put there before each request, and taken out when the run ends.
    """

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(list(map(self._converted, adapter.tools)), instructions=self._instructions_for)
        self._adapter = adapter
        self._run: Run | None = None
        self._inserted: tuple[pydantic_ai.ModelRequest, pydantic_ai.UserPromptPart] | None = None

    async def for_run(self, ctx: pydantic_ai.RunContext[Any]) -> "_MemoryToolset":
        _remove_leftovers(ctx.messages)
        return _MemoryToolset(self._adapter)

    async def __aexit__(self, *args: Any) -> bool | None:
        self._remove_recalled()
        return await super().__aexit__(*args)

    def _run_of(self, ctx: pydantic_ai.RunContext[Any]) -> Run:
        self._run = self._run or Run(_session_of(ctx.conversation_id), is_resumed=ctx.prompt is None)
        return self._run

    async def _instructions_for(self, ctx: pydantic_ai.RunContext[Any]) -> str:
        self._remove_recalled()
        request = await self._adapter.arequest(self._run_of(ctx), ctx, _last_message(ctx))
        if not request.recalled:
            return request.instructions
        for message in reversed(ctx.messages):
            if isinstance(message, pydantic_ai.ModelRequest) and (places := _prompts_in(message)):
                part = pydantic_ai.UserPromptPart(request.recalled)
                message.parts = [*message.parts[: places[-1]], part, *message.parts[places[-1] :]]
                self._inserted = message, part
                return request.instructions
        return f"{request.instructions}\n{request.recalled}"  # the user has said nothing yet

    def _remove_recalled(self) -> None:
        if self._inserted:
            message, inserted = self._inserted
            message.parts = [part for part in message.parts if part is not inserted]
            self._inserted = None

    def _converted(self, tool: Tool) -> pydantic_ai.Tool[Any]:
        async def call(ctx: pydantic_ai.RunContext[Any], /, **arguments: object) -> Result:
            return await self._adapter.acall_tool(self._run_of(ctx), ctx, tool.name, arguments)

        return pydantic_ai.Tool.from_schema(
            call, tool.name, tool.description, tool.schema, takes_ctx=True, sequential=True
        )


def _prompts_in(message: pydantic_ai.ModelRequest) -> list[int]:
    return [at for at, part in enumerate(message.parts) if isinstance(part, pydantic_ai.UserPromptPart)]


def _remove_leftovers(history: list[pydantic_ai.ModelMessage]) -> None:
    """Remove the recalled lines that a history still has if it was saved in the middle of a run."""
    for message in history:
        if isinstance(message, pydantic_ai.ModelRequest):
            for at in reversed(_prompts_in(message)[:-1]):
                content = getattr(message.parts[at], "content", None)
                if isinstance(content, str) and content.startswith(RECALLED_START):
                    message.parts = [*message.parts[:at], *message.parts[at + 1 :]]


def _session_of(conversation_id: str | None) -> str:
    if not conversation_id:
        return new_session()
    with suppress(ValueError):
        if UUID(conversation_id).version == 7:  # Pydantic AI made this id up: the program gave none
            return RUN_PREFIX + conversation_id
    return session_for(conversation_id)


def _last_message(ctx: pydantic_ai.RunContext[Any]) -> str:
    """The run's prompt. A run that resumes after a tool has none, so the history's last one is used."""
    parts = [part for message in ctx.messages for part in message.parts]
    prompts = [part.content for part in parts if isinstance(part, pydantic_ai.UserPromptPart)]
    prompt = ctx.prompt if ctx.prompt is not None or not prompts else prompts[-1]
    contents = [prompt] if isinstance(prompt, str) else prompt or []
    texts = [each.content if isinstance(each, pydantic_ai.TextContent) else each for each in contents]
    return "\n".join(text for text in texts if isinstance(text, str))
