"""The MCP server. It is the SDK's low-level one, since the tool table has the schemas and the checks."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from memory.core.errors import WunderlandError
from memory.core.messages import quoted
from memory.core.tools import table
from memory.core.tools.definition import Effect, Tool
from memory.mcp.caller import McpCaller
from memory.services import database
from memory.services.sessions import calling

_T = TypeVar("_T")
_Context = ServerRequestContext[Any, Any]

MEMORY_URI = "memory://working-memory.md"
PROMPT_URI = "memory://prompt"
PROMPT_NAME = "working_memory"

_MEMORY_INSTRUCTIONS = """\
You have a memory file that lasts between conversations.
- Read it with read_working_memory when a conversation starts, and before you rewrite it.
- Save a lasting preference, decision or correction as soon as you learn it, with edit_working_memory.
- Keep it short, with what matters most at the top: only its first lines may reach your prompt.
- Never save a secret.
- Read the notes in each answer. They say what was kept, cut or removed."""
_BUFFER_INSTRUCTIONS = """\
You have a small buffer for what matters only in this session.
- Put such things in it with store_item, and rehearse_item those that you still need.
- Call tick_buffer once at the end of each turn, and consolidate_item for a candidate worth keeping."""

_RESOURCES = [
    types.Resource(
        uri=MEMORY_URI, name="memory", description="The whole memory file.", mime_type="text/markdown"
    ),
    types.Resource(
        uri=PROMPT_URI, name="prompt", description="Memory and buffer, cut to fit.", mime_type="text/markdown"
    ),
]
_PROMPT = types.Prompt(
    name=PROMPT_NAME, description="Put the agent's memory and buffer into the conversation."
)


def build(
    caller_of: Callable[[_Context], McpCaller], threads: Executor, tools: table.Group = "all"
) -> Server[Any]:
    handlers = _Handlers(caller_of, threads)
    instructions = {"memory": _MEMORY_INSTRUCTIONS, "buffer": _BUFFER_INSTRUCTIONS}
    return Server(
        "wunderland-memory",
        version=version("wunderland-memory"),
        instructions="\n\n".join(text for group, text in instructions.items() if tools in (group, "all")),
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_resources=handlers.list_resources,
        on_read_resource=handlers.read_resource,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
    )


class _Handlers:
    def __init__(self, caller_of: Callable[[_Context], McpCaller], threads: Executor) -> None:
        self.caller_of = caller_of
        self.threads = threads

    async def list_tools(self, context: _Context, _: object) -> types.ListToolsResult:
        caller = self.caller_of(context)
        tools = [
            tool
            for tool in table.tools_in(caller.tools)
            if tool.effect is Effect.READS or not caller.read_only
        ]
        return types.ListToolsResult(tools=[_described(tool) for tool in tools])

    async def call_tool(self, context: _Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        call = partial(_call, self.caller_of(context), {"name": params.name, "input": params.arguments})
        answer = await self._in_thread(lambda: table.answer(partial(database.in_worker, call)))
        text = types.TextContent(text=json.dumps(answer, ensure_ascii=False))
        return types.CallToolResult(content=[text], structured_content=answer, is_error=not answer["success"])

    async def list_resources(self, *_: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=_RESOURCES)

    async def read_resource(
        self, context: _Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        reader = {MEMORY_URI: _memory, PROMPT_URI: _prompt}.get(params.uri)
        if reader is None:
            raise MCPError(types.INVALID_PARAMS, f"There is no resource {quoted(params.uri)}.")
        text = await self._text(reader, context)
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=params.uri, text=text, mime_type="text/markdown")]
        )

    async def list_prompts(self, *_: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[_PROMPT])

    async def get_prompt(
        self, context: _Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        if params.name != PROMPT_NAME:
            raise MCPError(types.INVALID_PARAMS, f"There is no prompt {quoted(params.name)}.")
        content = types.TextContent(text=await self._text(_prompt, context))
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])

    async def _text(self, reader: Callable[[McpCaller], str], context: _Context) -> str:
        try:
            return await self._in_thread(
                partial(database.in_worker, partial(reader, self.caller_of(context)))
            )
        except WunderlandError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error

    async def _in_thread(self, work: Callable[[], _T]) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self.threads, work)


def _call(caller: McpCaller, call: object) -> dict[str, Any]:
    return calling.call_tool(caller.open_agent(), caller.session, caller.way, call, caller.tools)


def _memory(caller: McpCaller) -> str:
    read = calling.call_tool(caller.open_agent(), caller.session, caller.way, {"name": "read_working_memory"})
    return str(read["content"])


def _prompt(caller: McpCaller) -> str:
    return calling.serve_prompt(caller.open_agent(), caller.session, caller.way).text


def _described(tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.effect is Effect.READS,
        destructive_hint=tool.effect is Effect.DESTROYS,
        open_world_hint=False,
    )
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=tool.schema, annotations=hints
    )
