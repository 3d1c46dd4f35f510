"""For the OpenAI Agents SDK."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from weakref import WeakSet

from memory.adapters.common import Remembering
from memory.core.tools.table import Group
from memory.library.agent import Agent
from memory.library.async_agent import AsyncAgent

try:
    import agents
except ModuleNotFoundError as error:
    error.add_note("This adapter needs the OpenAI Agents SDK: pip install openai-agents")
    raise

__all__ = ["with_memory"]

_Context = TypeVar("_Context")


def with_memory(
    agent: agents.Agent[_Context],
    memory: Agent | AsyncAgent,
    tools: Group = "all",
    *,
    user: str | Callable[[agents.RunContextWrapper[_Context]], str] | None = None,
    session: str | Callable[[agents.RunContextWrapper[_Context]], str] | None = None,
) -> agents.Agent[_Context]:
    """A copy of the agent that has the memory after its instructions, the tools, and a tick in each run.

    `user` names an end user, and `session` a conversation. Either may be a function of the run.
    """
    remembering = Remembering(memory, tools, user, session)
    begun: WeakSet[agents.RunContextWrapper[_Context]] = WeakSet()

    async def instructions(run: agents.RunContextWrapper[_Context], _: object) -> str:
        own = await agent.get_system_prompt(run)
        ours = await remembering.instructions(run, _last_message(run.turn_input), is_first=run not in begun)
        begun.add(run)
        return f"{own}\n\n{ours}" if own else ours

    added = [
        agents.FunctionTool(
            name=tool.name,
            description=tool.description,
            params_json_schema=tool.schema,
            on_invoke_tool=partial(_call, remembering, tool.name),
            strict_json_schema=False,  # strict mode would make every argument required
        )
        for tool in remembering.tools
    ]
    return agent.clone(instructions=instructions, tools=[*agent.tools, *added])


async def _call(remembering: Remembering, name: str, run: object, sent: str) -> str:
    arguments: object = sent
    with suppress(ValueError):  # the tool's answer tells the model what is wrong
        arguments = json.loads(sent or "{}")
    answer = await remembering.memory_for(run).call_tool({"name": name, "input": arguments})
    return json.dumps(answer, ensure_ascii=False)


def _last_message(items: list[Any]) -> str:
    for item in reversed(items):
        if item.get("role") == "user":
            content = item["content"]
            parts = [{"text": content}] if isinstance(content, str) else content
            return "\n".join(part["text"] for part in parts if "text" in part)
    return ""
