"""Limits how many threads one agent can use. Its further requests wait here, without holding a thread."""

import asyncio
import re
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from django.http import QueryDict

from memory import asgi_messages
from memory.core.errors import Busy, WunderlandError

WIDTH = 6  # more than `lock_queues.MOST_STUCK`, so that an agent can read while its writes wait
MOST_WAITING = 500
LONGEST_WAIT_SECONDS = 30
# Threads that compete for the GIL slow each other down, so only a few requests run at once. A request that
# takes longer than COUNTED_SECONDS is probably waiting for something, and stops counting as running.
MOST_RUNNING = 2
COUNTED_SECONDS = 0.2

_AGENT = re.compile(r"(?:/api/v1)?/agents/([^/]+)")


@dataclass
class _Lane:
    room: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(WIDTH))
    # So that one agent counts as running only once.
    counted: asyncio.Lock = field(default_factory=asyncio.Lock)
    requests: int = 0


class Lanes:
    """ASGI middleware. A request's lane is the agent in its path, or else its token."""

    def __init__(self, application: Any) -> None:
        self._application = application
        self._lanes: dict[object, _Lane] = {}
        self._running = asyncio.Semaphore(MOST_RUNNING)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        key = _lane_of(scope) if scope["type"] == "http" else None
        if key is None:
            await self._application(scope, receive, send)
            return
        lane = self._lanes.setdefault(key, _Lane())
        lane.requests += 1
        try:
            if lane.requests > WIDTH + MOST_WAITING or not await _entered(lane):
                message = "This agent has too many requests under way, so nothing was done."
                await refuse(scope, send, Busy(f"{message} Try again in a moment."))
                return
            await self._until_answered(lane, scope, receive, send)
        finally:
            lane.requests -= 1
            if not lane.requests:
                del self._lanes[key]

    async def _until_answered(self, lane: _Lane, scope: Any, receive: Any, send: Any) -> None:
        """Run the request. Its place is freed when the answer begins, since the client may read slowly."""
        with ExitStack() as place:
            place.callback(lane.room.release)
            counted = place.enter_context(ExitStack())
            for lock in (lane.counted, self._running):
                await lock.acquire()
                counted.callback(lock.release)
            place.callback(asyncio.get_running_loop().call_later(COUNTED_SECONDS, counted.close).cancel)

            async def leave_and_send(message: Any) -> None:
                place.close()
                await send(message)

            await self._application(scope, receive, leave_and_send)


async def refuse(scope: Any, send: Any, error: WunderlandError) -> None:
    """Answer with an error before the request reaches Django: JSON for programs, text for browsers."""
    if scope["path"].startswith(("/api/", "/mcp")):
        await asgi_messages.refuse(send, error)
    else:
        headers = {"Content-Type": "text/plain; charset=utf-8"} | error.http_headers()
        await asgi_messages.answer(send, error.status, str(error).encode(), headers)


def _lane_of(scope: Any) -> object | None:
    if agent := _AGENT.match(scope["path"]):
        return agent[1]
    token = asgi_messages.header(scope, "Authorization")
    if not token or scope["method"] != "POST":  # over MCP, a GET is a stream that stays open
        return None
    # A personal token names its agent in the query.
    return token, QueryDict(scope["query_string"]).get("agent")


async def _entered(lane: _Lane) -> bool:
    try:
        async with asyncio.timeout(LONGEST_WAIT_SECONDS):
            return await lane.room.acquire()
    except TimeoutError:
        return False
