"""Every tool, defined once for the library, HTTP, MCP and the command line. `handlers.py` runs them."""

import json
import re
from collections.abc import Callable
from typing import Any, Literal

from memory.core import parameters
from memory.core.buffer.kinds import BufferType, Priority
from memory.core.errors import InvalidInput, WunderlandError, failure
from memory.core.messages import quoted
from memory.core.tools.definition import Argument, Effect, Result, Tool, suggestion

Group = Literal["memory", "buffer", "all"]

_SHAPE = 'A call is {"name": …, "input": {…}}.'
_BLOCK_KEYS = ("name", "input", "type", "id", "caller", "toolset_name")
_ITEM_ID = Argument("item_id", "From store_item.", required=True)
_TYPES = tuple(kind.value for kind in BufferType)
_PRIORITIES = tuple(priority.value for priority in Priority)

# This text costs tokens in every request, so an argument has a description only if its name is not enough.
_TOOLS = (
    Tool(
        "read_working_memory",
        "memory",
        Effect.READS,
        "Read your whole memory, or only the facts that match `query`.",
        (Argument("query"),),
    ),
    Tool(
        "update_working_memory",
        "memory",
        Effect.DESTROYS,
        "Replace your whole memory. Read it first: lines you omit are removed. Prefer edit_working_memory.",
        (
            Argument("content", "Markdown.", required=True),
            Argument("base_version", "The version you read, if you read it all."),
        ),
    ),
    Tool(
        "edit_working_memory",
        "memory",
        Effect.DESTROYS,
        "Add to your memory with `append`, or replace `old` with `new`.",
        (
            Argument("append", "Lines like '- Likes tea'."),
            Argument("section", "The heading to work under. Made if missing."),
            Argument("old", "Exact text that occurs once."),
            Argument("new", "Empty to delete.", may_be_empty=True),
        ),
    ),
    Tool(
        "store_item",
        "buffer",
        Effect.DESTROYS,
        "Hold an item in your buffer for a few turns. A full buffer evicts the weakest.",
        (
            Argument("content", required=True),
            Argument("buffer_type", choices=_TYPES),
            Argument("priority", choices=_PRIORITIES),
            Argument("tags", "A shared tag adds a slot.", many=True),
        ),
    ),
    Tool("retrieve_item", "buffer", Effect.READS, "Get a buffer item.", (_ITEM_ID,)),
    Tool("rehearse_item", "buffer", Effect.ADDS, "Keep a buffer item from fading.", (_ITEM_ID,)),
    Tool("remove_item", "buffer", Effect.DESTROYS, "Drop a buffer item.", (_ITEM_ID,)),
    Tool("retrieve_by_tag", "buffer", Effect.READS, "List buffer items.", (Argument("tag", required=True),)),
    Tool(
        "retrieve_by_type",
        "buffer",
        Effect.READS,
        "List buffer items.",
        (Argument("buffer_type", required=True, choices=_TYPES),),
    ),
    Tool("buffer_status", "buffer", Effect.READS, "Get the buffer's load."),
    Tool("find_interference", "buffer", Effect.READS, "List easily confused buffer items."),
    Tool("consolidation_candidates", "buffer", Effect.READS, "List buffer items strong enough to save."),
    Tool(
        "consolidate_item",
        "buffer",
        Effect.ADDS,
        "Save a consolidation candidate to your memory.",
        (_ITEM_ID, Argument("section", "Default: Key Facts.")),
    ),
    Tool("tick_buffer", "buffer", Effect.DESTROYS, "End a turn: buffer items fade."),
    Tool("clear_buffer", "buffer", Effect.DESTROYS, "Drop all buffer items."),
)
TOOLS = {tool.name: tool for tool in _TOOLS}


def tools_in(group: Group, *, model_ticks: bool = True) -> list[Tool]:
    """The tools in a group. Without `model_ticks`, the client ticks, so `tick_buffer` is left out."""
    if group not in ("memory", "buffer", "all"):
        raise InvalidInput(f"tools cannot be {quoted(group)}. Use memory, buffer or all.")
    tools = [tool for tool in _TOOLS if group in (tool.group, "all")]
    return [tool for tool in tools if model_ticks or tool.name != "tick_buffer"]


def tool_schemas(format: Literal["openai", "anthropic"], tools: Group = "all") -> list[dict[str, Any]]:
    """The tools' definitions, to pass as `tools` to OpenAI's chat completions or Anthropic's messages."""
    named = [({"name": tool.name, "description": tool.description}, tool.schema) for tool in tools_in(tools)]
    if format == "openai":
        return [{"type": "function", "function": {**name, "parameters": schema}} for name, schema in named]
    if format == "anthropic":
        return [{**name, "input_schema": schema} for name, schema in named]
    raise InvalidInput(f"format cannot be {quoted(format)}. Use openai or anthropic.")


def load_call(data: bytes) -> object:
    try:
        return json.loads(data, object_pairs_hook=parameters.each_once)
    except json.JSONDecodeError as error:
        where = f"at line {error.lineno}, column {error.colno}"
        raise InvalidInput(f"The call is not valid JSON {where}. {_SHAPE}") from None
    except (ValueError, RecursionError):
        raise InvalidInput(f"The call is not valid JSON. {_SHAPE}") from None


def parse_call(call: object, group: Group = "all") -> tuple[Tool, dict[str, Any]]:
    if not isinstance(call, dict) or not isinstance(call.get("name"), str):
        raise InvalidInput(f"The call has no tool name. {_SHAPE}")
    tool = tool_named(call["name"], tools_in(group))
    unknown_keys = [key for key in call if key not in _BLOCK_KEYS]
    if call.get("type") == "tool_use":  # Anthropic's API may add other keys to a block, which we ignore
        arguments = [argument.name for argument in tool.arguments]
        unknown_keys = [key for key in unknown_keys if key in arguments or says_whose(key)]
    if unknown_keys:
        raise InvalidInput(
            f"The call has the unknown key {quoted(unknown_keys[0])}. {_SHAPE} "
            "Its user and session are named outside it, by the connection."
        )
    return tool, tool.checked(call.get("input"))


def says_whose(key: object) -> bool:
    """Whether an extra key seems meant to choose a user, session or memory, and so must not be ignored."""
    return re.search("user|session|memory|agent", str(key), re.IGNORECASE) is not None


def tool_named(name: str, offered: list[Tool]) -> Tool:
    for tool in offered:
        if tool.name == name:
            return tool
    raise InvalidInput(
        f"There is no tool {quoted(name)}. {suggestion(name, (tool.name for tool in offered))}"
    )


def answer(work: Callable[[], Result]) -> Result:
    """A tool's result or its error, in the shape that every door gives."""
    try:
        return {"success": True, "output": work()}
    except WunderlandError as error:
        return failure(error)
