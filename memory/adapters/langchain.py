"""Memory for LangChain's agents, as middleware. Such an agent can be a node of any LangGraph graph."""

import asyncio
import json
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from memory.adapters.common import Adapter, Request, Run, new_session, session_for
from memory.core.names import RUN_PREFIX
from memory.core.tools.definition import Tool
from memory.core.tools.table import Group
from memory.library.agent import Agent
from memory.library.async_agent import AsyncAgent

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
    from langchain.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
    from langchain.tools import BaseTool, ToolRuntime
    from langchain_core.tools import StructuredTool
    from langgraph.runtime import Runtime, get_runtime
except ModuleNotFoundError as error:
    error.add_note("This adapter needs LangChain: pip install langchain")
    raise

__all__ = ["memory_middleware"]

_T = TypeVar("_T")

# Each of the model's responses is marked with its run, under this key of `response_metadata`. Messages are
# the only state that reaches the other agents of a graph, and a process that resumes it from a checkpoint.
_MARK = "wunderland_memory"

_MOST_KEPT = 1_000
_SECONDS_TO_ARRIVE = 1


def memory_middleware(
    memory: Agent | AsyncAgent,
    tools: Group = "all",
    *,
    user: str | Callable[[Runtime[Any]], str] | None = None,
    session: str | Callable[[Runtime[Any]], str] | None = None,
) -> AgentMiddleware[Any, Any, Any]:
    """Middleware that adds the memory to each request, offers its tools, and ticks once for each message.

    `user` names an end user, and `session` a conversation. Either may be a function of the run's `Runtime`.
    By default the session is the `thread_id`, and a run without one has a session of its own.
    """
    return WunderlandMemory(Adapter(memory, tools, user, session))


@dataclass
class _Batch:
    """Our tool calls in one response of the model. LangGraph starts them all at once."""

    run: Run
    unfinished: list[str | None]  # their ids, in the model's order
    arrived: set[str | None] = field(default_factory=set)
    changed: threading.Condition = field(default_factory=threading.Condition)

    @contextmanager
    def in_order(self, call_id: str | None) -> Iterator[None]:
        """Wait for the earlier calls. Other middleware may hold one back, so it gets a second to arrive."""
        with self.changed:
            self.arrived.add(call_id)
            earlier = set(
                self.unfinished[: self.unfinished.index(call_id)] if call_id in self.unfinished else ()
            )
            self.changed.notify_all()
            self.changed.wait_for(lambda: earlier <= self.arrived, _SECONDS_TO_ARRIVE)
            self.changed.wait_for(lambda: (earlier & self.arrived).isdisjoint(self.unfinished))
            try:
                yield
            finally:
                self.unfinished = [each for each in self.unfinished if each != call_id]
                self.changed.notify_all()


# What must stay out of checkpoints is kept in this process. A missing entry is rebuilt from the marks.
_runs: dict[str, Run] = {}  # by the id of the task that made the run's first request
_batches: dict[str, _Batch] = {}  # by the id of the checkpoint from which the calls start
_lock = threading.Lock()

# While a tool runs, the mark of the response that called it. An agent that the tool calls joins that run.
_callers_mark: ContextVar[dict[str, Any] | None] = ContextVar("callers_mark", default=None)


class WunderlandMemory(AgentMiddleware[Any, Any, Any]):
    """Changes the requests and not the graph's state, so no checkpoint holds anything that was recalled."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self.tools = [self._converted(tool) for tool in adapter.tools]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        with_memory, mark = self._prepare(request)
        return _marked(handler(with_memory), mark)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        with_memory, mark = await asyncio.to_thread(self._prepare, request)
        return _marked(await handler(with_memory), mark)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _T]) -> _T:
        with _as_caller(request):
            return handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_T]]
    ) -> _T:
        with _as_caller(request):
            return await handler(request)

    def _prepare(self, request: ModelRequest[Any]) -> tuple[ModelRequest[Any], dict[str, Any]]:
        """The request with the memory in it, and the mark for its response."""
        history = request.state["messages"]  # other middleware may have trimmed the request's own
        said = [_text_of(message) for message in history if isinstance(message, HumanMessage)]
        info = request.runtime.execution_info
        assert info  # every task of a graph has it
        # A task keeps its id when it is retried, so a retry neither ticks again nor misses a decision.
        mark = _mark_of_run(history) or _callers_mark.get() or {"run": info.task_id, "had_memory": False}
        new = Run(_session_of(info.thread_id, mark), is_resumed=mark["had_memory"])
        run = _kept(_runs, mark["run"], new)
        is_new_session = info.thread_id is None or not any(
            _MARK in each.response_metadata for each in history
        )
        # Agents may work on one message in parallel. They share the record of ticks, and nothing else.
        this_request = replace(run, earlier=said[:-1] if is_new_session else ())
        added = self._adapter.request(this_request, request.runtime, said[-1] if said else "")
        return _with_memory(request, added), {"run": mark["run"], "had_memory": this_request.had_memory}

    def _converted(self, tool: Tool) -> BaseTool:
        def call(runtime: ToolRuntime[Any, Any], **arguments: object) -> str:
            info = runtime.execution_info
            assert info  # every task of a graph has it
            history = runtime.state["messages"]
            mark = _mark_of_run(history)
            run = Run(_session_of(info.thread_id, mark), had_memory=mark["had_memory"] if mark else True)
            batch = _kept(_batches, info.checkpoint_id, _Batch(run, self._unanswered_calls(history)))
            try:
                with batch.in_order(runtime.tool_call_id):
                    answer = self._adapter.call_tool(batch.run, get_runtime(), tool.name, arguments)
            finally:
                if not batch.unfinished:
                    with _lock:
                        _batches.pop(info.checkpoint_id, None)
            return json.dumps(answer, ensure_ascii=False)

        return StructuredTool(
            name=tool.name, description=tool.description, args_schema=tool.schema, func=call
        )

    def _unanswered_calls(self, history: Sequence[AnyMessage]) -> list[str | None]:
        ours = {tool.name for tool in self.tools}
        answered = set()
        for message in reversed(history):
            if isinstance(message, ToolMessage):
                answered.add(message.tool_call_id)
            elif isinstance(message, AIMessage):
                calls = [call["id"] for call in message.tool_calls if call["name"] in ours]
                return [call_id for call_id in calls if call_id not in answered]
        return []


def _with_memory(request: ModelRequest[Any], added: Request) -> ModelRequest[Any]:
    messages = list(request.messages)
    ours = added.instructions
    places = [at for at, message in enumerate(messages) if isinstance(message, HumanMessage)]
    if added.recalled and places:
        messages.insert(places[-1], HumanMessage(added.recalled))
    elif added.recalled:  # the user has said nothing yet
        ours += f"\n{added.recalled}"
    own = request.system_message or SystemMessage("")
    content: str | list[Any]
    if isinstance(own.content, str):
        content = f"{own.content}\n\n{ours}" if own.content else ours
    else:  # the program's blocks may have settings, such as `cache_control`
        content = [*own.content, {"type": "text", "text": ours}]
    return request.override(messages=messages, system_message=own.model_copy(update={"content": content}))


def _marked(response: ModelResponse[Any], mark: dict[str, Any]) -> ModelResponse[Any]:
    result = [
        message.model_copy(update={"response_metadata": message.response_metadata | {_MARK: mark}})
        for message in response.result
    ]
    return replace(response, result=result)


def _mark_of_run(history: Sequence[AnyMessage]) -> dict[str, Any] | None:
    """The last mark since the user's newest message. None if that message has had no response of ours."""
    for message in reversed(history):
        if isinstance(message, HumanMessage):
            break
        if mark := message.response_metadata.get(_MARK):
            return dict(mark)
    return None


@contextmanager
def _as_caller(request: ToolCallRequest) -> Iterator[None]:
    token = _callers_mark.set(_mark_of_run(request.state["messages"]))
    try:
        yield
    finally:
        _callers_mark.reset(token)


def _session_of(thread_id: object, mark: dict[str, Any] | None) -> str:
    if thread_id is not None and str(thread_id).strip():
        return session_for(str(thread_id))
    return session_for(RUN_PREFIX + mark["run"]) if mark else new_session()


def _kept(store: dict[str, _T], key: str, new: _T) -> _T:
    """The entry for `key`, which is `new` if there was none. The least recently used one makes room."""
    with _lock:
        store[key] = store.pop(key, new)
        if len(store) > _MOST_KEPT:
            del store[next(iter(store))]
        return store[key]


def _text_of(message: HumanMessage) -> str:
    return "\n".join(block["text"] for block in message.content_blocks if block["type"] == "text")
