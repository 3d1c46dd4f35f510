"""`Agent` for asyncio. Each call runs in a thread, so one object serves any event loop."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec, Self, TypeVar

from memory.core.prompt.agent_prompt import AgentPrompt
from memory.core.tools.definition import Result
from memory.library.agent import Agent
from memory.library.buffer_client import BufferClient

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _in_thread(method: Callable[_P, _T]) -> Callable[_P, Coroutine[Any, Any, _T]]:
    @wraps(method)
    async def run(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await asyncio.to_thread(method, *args, **kwargs)

    return run


class AsyncBuffer:
    """The methods of `BufferClient`, to be awaited."""

    def __init__(self, buffer: BufferClient) -> None:
        self.store_item = _in_thread(buffer.store_item)
        self.retrieve_item = _in_thread(buffer.retrieve_item)
        self.rehearse_item = _in_thread(buffer.rehearse_item)
        self.remove_item = _in_thread(buffer.remove_item)
        self.retrieve_by_tag = _in_thread(buffer.retrieve_by_tag)
        self.retrieve_by_type = _in_thread(buffer.retrieve_by_type)
        self.buffer_status = _in_thread(buffer.buffer_status)
        self.find_interference = _in_thread(buffer.find_interference)
        self.consolidation_candidates = _in_thread(buffer.consolidation_candidates)
        self.consolidate_item = _in_thread(buffer.consolidate_item)
        self.tick_buffer = _in_thread(buffer.tick_buffer)
        self.update_working_memory = _in_thread(buffer.update_working_memory)
        self.clear_buffer = _in_thread(buffer.clear_buffer)


class AsyncAgent:
    """An `Agent` whose methods are awaited. A call that is cancelled still runs to its end."""

    buffer: AsyncBuffer

    def __init__(self, agent: Agent) -> None:
        self.optional = agent.optional
        self.scope = agent.scope
        self.buffer = AsyncBuffer(agent.buffer)
        self._agent = agent

    @property
    def id(self) -> str:
        return self._agent.id

    @classmethod
    async def open(cls, agent_id: str, *, user: str | None = None) -> Self:
        return cls(await asyncio.to_thread(Agent.open, agent_id, user=user))

    @classmethod
    async def create(cls, agent_id: str) -> Self:
        return cls(await asyncio.to_thread(Agent.create, agent_id))

    @classmethod
    async def connect(
        cls,
        url: str | None = None,
        token: str | None = None,
        session: str = "default",
        *,
        timeout: float | None = None,
        user: str | None = None,
        optional: bool = False,
    ) -> Self:
        return cls(
            await asyncio.to_thread(
                Agent.connect, url, token, session, timeout=timeout, user=user, optional=optional
            )
        )

    def for_user(self, user: str) -> Self:
        return type(self)(self._agent.for_user(user))

    def for_session(self, session: str) -> Self:
        return type(self)(self._agent.for_session(session))

    async def call_tool(self, call: Mapping[str, Any]) -> Result:
        return await asyncio.to_thread(self._agent.call_tool, call)

    async def build_prompt(self, budget: int | None = None, query: str | None = None) -> AgentPrompt:
        return await asyncio.to_thread(self._agent.build_prompt, budget, query)

    async def begin_turn(
        self, message: str, budget: int | None = None, *, earlier: Sequence[str] = ()
    ) -> AgentPrompt:
        return await asyncio.to_thread(self._agent.begin_turn, message, budget, earlier=earlier)

    async def close(self) -> None:
        await asyncio.to_thread(self._agent.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"<AsyncAgent {self.id}>"


def synchronous(agent: Agent | AsyncAgent) -> Agent:
    """The `Agent` that does the work, for adapters that take either kind."""
    return agent._agent if isinstance(agent, AsyncAgent) else agent
