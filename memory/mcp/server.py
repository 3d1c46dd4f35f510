"""The MCP server. It uses the SDK's low-level API, since our tool table has the schemas and the checks."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from memory.core import parameters
from memory.core.errors import InvalidInput, WunderlandError
from memory.core.messages import quoted
from memory.core.tools import guidance, table
from memory.core.tools.definition import Effect, Result, Tool
from memory.mcp.connection import Connection

_T = TypeVar("_T")
_Context = ServerRequestContext[Any, Any]

MEMORY_URI = "memory://working-memory.md"
PROMPT_URI = "memory://prompt"
PROMPT_NAME = "working_memory"
TIDY_PROMPT_NAME = "tidy_memory"

_RESOURCES = [
    types.Resource(
        uri=MEMORY_URI, name="memory", description="The whole memory file.", mime_type="text/markdown"
    ),
    types.Resource(
        uri=PROMPT_URI,
        name="prompt",
        description="The memory and buffer, as the prompt has them.",
        mime_type="text/markdown",
    ),
]
_PROMPT = types.Prompt(
    name=PROMPT_NAME, description="Put the agent's memory and buffer into the conversation."
)
_TIDY_PROMPT = types.Prompt(
    name=TIDY_PROMPT_NAME, description="Have the agent fix lines that conflict, repeat or are out of date."
)


def build(
    connection_of: Callable[[_Context], Connection],
    threads: Executor,
    tools: table.Group = "all",
    *,
    model_ticks: bool = True,
) -> Server[Any]:
    handlers = _Handlers(connection_of, threads, table.tools_in(tools, model_ticks=model_ticks))
    return Server(
        "wunderland-memory",
        version=version("wunderland-memory"),
        instructions=guidance.instructions(tools, model_ticks=model_ticks),
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_resources=handlers.list_resources,
        on_list_resource_templates=handlers.list_resource_templates,
        on_read_resource=handlers.read_resource,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
    )


class _Handlers:
    def __init__(
        self, connection_of: Callable[[_Context], Connection], threads: Executor, tools: list[Tool]
    ) -> None:
        self.connection_of = connection_of
        self.threads = threads
        self.tools = tools

    async def list_tools(self, context: _Context, _: object) -> types.ListToolsResult:
        connection = self.connection_of(context)
        tools = [tool for tool in self.tools if tool.effect is Effect.READS or not connection.read_only]
        return types.ListToolsResult(tools=[_described(tool) for tool in tools])

    async def call_tool(self, context: _Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            table.tool_named(params.name, self.tools)
            parameters.check_known(
                filter(table.says_whose, context.params or ()), ("name", "arguments"), "field"
            )
        except InvalidInput as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        connection = self.connection_of(context)
        on_arrival = connection.parallel.latest

        def call() -> Result:
            if refusal := connection.parallel.refusal(params.name, params.arguments, on_arrival):
                return refusal
            sent = {"name": params.name, "input": params.arguments}
            return connection.parallel.note(table.answer(partial(connection.call_tool, sent)))

        answer = await self._in_thread(call)
        text = types.TextContent(text=json.dumps(answer, ensure_ascii=False))
        return types.CallToolResult(content=[text], structured_content=answer, is_error=not answer["success"])

    async def list_resources(self, *_: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=_RESOURCES)

    async def list_resource_templates(self, *_: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(
        self, context: _Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        connection = self.connection_of(context)
        reader = {MEMORY_URI: connection.read_memory, PROMPT_URI: connection.prompt}.get(params.uri)
        if reader is None:
            raise MCPError(types.INVALID_PARAMS, f"There is no resource {quoted(params.uri)}.")
        text = await self._text(reader)
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=params.uri, text=text, mime_type="text/markdown")]
        )

    async def list_prompts(self, context: _Context, _: object) -> types.ListPromptsResult:
        may_tidy = self._may_tidy(self.connection_of(context))
        return types.ListPromptsResult(prompts=[_PROMPT, _TIDY_PROMPT] if may_tidy else [_PROMPT])

    async def get_prompt(
        self, context: _Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        connection = self.connection_of(context)
        if params.name == PROMPT_NAME:
            reader = connection.prompt
        elif params.name == TIDY_PROMPT_NAME and self._may_tidy(connection):
            reader = connection.tidy_prompt
        else:
            raise MCPError(types.INVALID_PARAMS, f"There is no prompt {quoted(params.name)}.")
        content = types.TextContent(text=await self._text(reader))
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])

    def _may_tidy(self, connection: Connection) -> bool:
        return not connection.read_only and any(tool.group == "memory" for tool in self.tools)

    async def _text(self, reader: Callable[[], str]) -> str:
        try:
            return await self._in_thread(reader)
        except WunderlandError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error

    async def _in_thread(self, work: Callable[[], _T]) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self.threads, work)


def _described(tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.effect is Effect.READS,
        destructive_hint=tool.effect is Effect.DESTROYS,
        open_world_hint=False,
    )
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=tool.schema, annotations=hints
    )
