"""Memory for the OpenAI Agents SDK."""

import json
import re
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from memory.adapters.common import Adapter, Run, new_session
from memory.core.names import RUN_PREFIX
from memory.core.tools.table import TOOLS, Group
from memory.library.agent import Agent
from memory.library.async_agent import AsyncAgent

try:
    import agents
except ModuleNotFoundError as error:
    error.add_note("This adapter needs the OpenAI Agents SDK: pip install openai-agents")
    raise

__all__ = ["with_memory"]

_Context = TypeVar("_Context")

_NAMED_IN_AN_ANSWER = re.compile(rf'"conversation": "({RUN_PREFIX}[0-9a-f]+)"}}\Z')
_NOTE = "wunderland_memory_run"  # a made-up tool name, under which a run's state stores its session

# The runs in progress, by the id of `context.usage`: the only object that a run's agents and tools all share.
_runs: dict[int, Run] = {}


def with_memory(
    agent: agents.Agent[_Context],
    memory: Agent | AsyncAgent,
    tools: Group = "all",
    *,
    user: str | Callable[[agents.RunContextWrapper[_Context]], str] | None = None,
    session: str | Callable[[agents.RunContextWrapper[_Context]], str] | None = None,
    provider_keeps_history: bool = False,
) -> agents.Agent[_Context]:
    """A copy of the agent that gets the memory in each request, has its tools, and ticks once in each run.

    `user` names an end user, and `session` a conversation. Either may be a function of the run.
    Set `provider_keeps_history` for runs with a `conversation_id` or a `previous_response_id`. All of the
    memory then goes in the instructions, since the provider would store anything else.
    """
    adapter = Adapter(memory, tools, user, session)
    hooks = _AddRecalled(agent.hooks or agents.AgentHooks())

    async def instructions(
        context: agents.RunContextWrapper[_Context], running: agents.Agent[_Context]
    ) -> str:
        own = await agent.get_system_prompt(context)
        run = _run_of(context)
        # A paused run may resume in another process. A rejected tool call is the only thing that we can add
        # to the SDK's saved state, so we store the session's name as the reason for a made-up rejection.
        if context.get_rejection_message(_NOTE, _NOTE) is None:
            call = {"type": "function_call", "name": _NOTE, "call_id": _NOTE, "arguments": "{}"}
            context.reject_tool(agents.ToolApprovalItem(running, call), rejection_message=run.conversation)
        messages = _user_messages(context.turn_input)
        request = await adapter.arequest(run, context, messages[-1] if messages else "")
        ours = request.instructions
        if provider_keeps_history or running.hooks is not hooks:  # the program may have replaced them
            ours += f"\n{request.recalled}"
        else:
            hooks.add_to_next_request(context, request.recalled)
        return f"{own}\n\n{ours}" if own else ours

    added = [
        agents.FunctionTool(
            name=tool.name,
            description=tool.description,
            params_json_schema=tool.schema,
            on_invoke_tool=partial(_call, adapter, tool.name),
            strict_json_schema=False,  # strict mode would make every argument required
        )
        for tool in adapter.tools
    ]
    return agent.clone(instructions=instructions, tools=[*agent.tools, *added], hooks=hooks)


class _AddRecalled(agents.AgentHooks[Any]):
    """Puts the recalled part before the user's newest message, and calls the agent's own hooks.

    The SDK makes a new list of items for each request, so neither a result nor a `Session` gets that part.
    """

    def __init__(self, own: agents.AgentHooks[Any]) -> None:
        self._own = own
        self._waiting: dict[int, str] = {}  # by the id of the context, which cannot be hashed

    def add_to_next_request(self, context: agents.RunContextWrapper[Any], recalled: str) -> None:
        if id(context) not in self._waiting:
            weakref.finalize(context, self._waiting.pop, id(context))
        self._waiting[id(context)] = recalled

    async def on_llm_start(
        self,
        context: agents.RunContextWrapper[Any],
        agent: agents.Agent[Any],
        system_prompt: str | None,
        input_items: list[Any],
    ) -> None:
        if recalled := self._waiting.get(id(context)):
            places = [at for at, item in enumerate(input_items) if item.get("role") == "user"]
            # Some providers move a system message to the start, where it would spoil the cache.
            input_items.insert(
                places[-1] if places else len(input_items), {"role": "user", "content": recalled}
            )
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, *args: Any, **kwargs: Any) -> None:
        await self._own.on_llm_end(*args, **kwargs)

    async def on_start(self, *args: Any, **kwargs: Any) -> None:
        await self._own.on_start(*args, **kwargs)

    async def on_end(self, *args: Any, **kwargs: Any) -> None:
        await self._own.on_end(*args, **kwargs)

    async def on_handoff(self, *args: Any, **kwargs: Any) -> None:
        await self._own.on_handoff(*args, **kwargs)

    async def on_tool_start(self, *args: Any, **kwargs: Any) -> None:
        await self._own.on_tool_start(*args, **kwargs)

    async def on_tool_end(self, *args: Any, **kwargs: Any) -> None:
        await self._own.on_tool_end(*args, **kwargs)


async def _call(adapter: Adapter, name: str, context: agents.RunContextWrapper[Any], sent: str) -> str:
    arguments: object = sent
    with suppress(ValueError):  # the tool's answer tells the model what is wrong
        arguments = json.loads(sent or "{}")
    run = _run_of(context)
    answer = await adapter.acall_tool(run, context, name, arguments)
    # The next run needs this session if it has a buffer, or a proposal whose decision it will be told.
    is_proposal = answer["success"] and answer["output"].get("status") == "pending"
    if adapter.session is None and (TOOLS[name].group == "buffer" or is_proposal):
        answer = answer | {"conversation": run.conversation}
    return json.dumps(answer, ensure_ascii=False)


def _run_of(context: agents.RunContextWrapper[Any]) -> Run:
    key = id(context.usage)
    if key not in _runs:
        noted = context.get_rejection_message(_NOTE, _NOTE)
        if conversation := noted or _conversation_in(context.turn_input):
            _runs[key] = Run(conversation, is_resumed=noted is not None)
        else:
            _runs[key] = Run(new_session(), earlier=_user_messages(context.turn_input)[:-1])
        weakref.finalize(context.usage, _runs.pop, key)
    return _runs[key]


def _conversation_in(history: list[Any]) -> str | None:
    """The session that the answers of our tools last named.

    The SDK gives an agent a conversation's history but no id for it, so we write our own into those answers.
    """
    is_ours: dict[str, bool] = {}
    conversation = None
    for item in history:
        if item.get("type") == "function_call":
            is_ours[item["call_id"]] = item["name"] in TOOLS
        elif item.get("type") == "function_call_output" and is_ours.get(item.get("call_id")):
            named = _NAMED_IN_AN_ANSWER.search(str(item["output"]))
            conversation = named[1] if named else conversation
    return conversation


def _user_messages(items: list[Any]) -> list[str]:
    messages = []
    for item in items:
        if item.get("role") == "user":
            content = item["content"]
            parts = [{"text": content}] if isinstance(content, str) else content
            messages.append("\n".join(part["text"] for part in parts if "text" in part))
    return messages
