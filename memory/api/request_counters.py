"""Counting one server's requests, for `/metrics`."""

import time
from bisect import bisect_left
from itertools import product
from typing import Any, ClassVar

from memory.api import long_poll

BUCKET_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
DOORS = ("api", "mcp", "monitor", "pages", "sync")
STATUSES = range(100, 600)

_Counter = tuple[str, str, int]
_COUNTERS: list[_Counter] = [
    *product(["requests"], DOORS, STATUSES),
    *product(["bucket"], DOORS, range(len(BUCKET_SECONDS) + 1)),
    *product(["seconds"], DOORS, [0]),
]
_INDEX = {counter: index for index, counter in enumerate(_COUNTERS)}


class Traffic:
    """ASGI middleware. Only the event loop's thread writes this process's counts, so they need no lock."""

    SIZE = len(_COUNTERS)
    # With several workers, each has an array in shared memory, so that any worker can report the totals.
    own: ClassVar[Any] = [0.0] * SIZE
    of_all_workers: ClassVar[list[Any]] = [own]

    def __init__(self, application: Any) -> None:
        self._application = application

    @classmethod
    def total(cls, kind: str, door: str, number: int = 0) -> float:
        return float(sum(counts[_INDEX[kind, door, number]] for counts in cls.of_all_workers))

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await self._application(scope, receive, send)
            return
        began = time.perf_counter()
        answered = False

        async def count_and_send(message: Any) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                self._count(scope["path"], int(message["status"]), time.perf_counter() - began)
            await send(message)

        try:
            await self._application(scope, receive, count_and_send)
        except Exception:
            if not answered:  # uvicorn then answers with a 500
                self._count(scope["path"], 500, time.perf_counter() - began)
            raise

    def _count(self, path: str, status: int, seconds: float) -> None:
        path = path.rstrip("/")
        door = _door_of(path)
        self.own[_INDEX["requests", door, status]] += 1
        if path != long_poll.PATH:  # the long poll is slow on purpose
            self.own[_INDEX["seconds", door, 0]] += seconds
            self.own[_INDEX["bucket", door, bisect_left(BUCKET_SECONDS, seconds)]] += 1


def _door_of(path: str) -> str:
    """The `door` label of a path. The set is fixed, so that no request can add a time series."""
    if path in ("/metrics", "/healthz"):
        return "monitor"
    if path == "/mcp":
        return "mcp"
    if path.startswith("/api/"):
        return "sync" if path.startswith("/api/v1/sync") else "api"
    return "pages"
