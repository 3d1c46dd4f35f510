"""For Pydantic AI."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

from memory.adapters.common import RECALLED_START, Remembering, Run, new_session
from memory.core.errors import InvalidInput
from memory.core.names import RUN_PREFIX, checked_session
from memory.core.text import printable, version_of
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
    """For an agent's `toolsets`: the memory in each request, the tools, and a tick in each run.

    `user` names an end user, and `session` a conversation. Either may be a function of the run.
    """
    return _MemoryToolset(Remembering(memory, tools, user, session))


class _MemoryToolset(pydantic_ai.FunctionToolset[Any]):
    """A toolset can add to a request only through the run's history.

    So the recalled part is put there before each request, and taken out when the run ends.
    """

    def __init__(self, remembering: Remembering) -> None:
        super().__init__(list(map(self._converted, remembering.tools)), instructions=self._instructions_for)
        self._remembering = remembering
        self._run: Run | None = None
        self._inserted: tuple[pydantic_ai.ModelRequest, pydantic_ai.UserPromptPart] | None = None

    async def for_run(self, ctx: pydantic_ai.RunContext[Any]) -> "_MemoryToolset":
        _remove_leftovers(ctx.messages)
        return _MemoryToolset(self._remembering)

    async def __aexit__(self, *args: Any) -> bool | None:
        self._remove_recalled()
        return await super().__aexit__(*args)

    def _run_of(self, ctx: pydantic_ai.RunContext[Any]) -> Run:
        self._run = self._run or Run(_session_of(ctx.conversation_id), is_resumed=ctx.prompt is None)
        return self._run

    async def _instructions_for(self, ctx: pydantic_ai.RunContext[Any]) -> str:
        self._remove_recalled()
        request = await self._remembering.request(self._run_of(ctx), ctx, _last_message(ctx))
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
            return await self._remembering.call_tool(self._run_of(ctx), ctx, tool.name, arguments)

        return pydantic_ai.Tool.from_schema(
            call, tool.name, tool.description, tool.schema, takes_ctx=True, sequential=True
        )


def _prompts_in(message: pydantic_ai.ModelRequest) -> list[int]:
    return [at for at, part in enumerate(message.parts) if isinstance(part, pydantic_ai.UserPromptPart)]


def _remove_leftovers(history: list[pydantic_ai.ModelMessage]) -> None:
    """A history that was saved in the middle of a run has that run's recalled part, before the user's."""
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
        if UUID(conversation_id).version == 7:  # what the framework makes up for a run that names none
            return RUN_PREFIX + conversation_id
    try:
        return checked_session(conversation_id)
    except InvalidInput:
        return version_of(printable(conversation_id))


def _last_message(ctx: pydantic_ai.RunContext[Any]) -> str:
    """A run that resumes after a tool has no prompt of its own."""
    parts = [part for message in ctx.messages for part in message.parts]
    prompts = [part.content for part in parts if isinstance(part, pydantic_ai.UserPromptPart)]
    prompt = ctx.prompt if ctx.prompt is not None or not prompts else prompts[-1]
    contents = [prompt] if isinstance(prompt, str) else prompt or []
    texts = [each.content if isinstance(each, pydantic_ai.TextContent) else each for each in contents]
    return "\n".join(text for text in texts if isinstance(text, str))
