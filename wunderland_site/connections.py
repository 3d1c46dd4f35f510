"""Closes a connection that sends no request or reads no answer.

uvicorn has no setting for either. Its keep-alive timeout starts only after an answer, and any byte cancels
it.
"""

import asyncio
from typing import Any, ClassVar

from uvicorn.protocols.http.h11_impl import H11Protocol

HEADERS_SECONDS = 20
UNREAD_SECONDS = 60  # how long a client may go without reading any of its answer
MOST_UNREAD = 200  # how many answers may wait in RAM for their clients

_KEY = "connection"


class Connection(H11Protocol):
    """uvicorn's protocol with deadlines. It overrides only the constructor and asyncio's own callbacks."""

    _unread: ClassVar[dict["Connection", asyncio.TimerHandle]] = {}  # in order, oldest first

    def __init__(self, *, config: Any, app_state: dict[str, Any], **others: Any) -> None:
        super().__init__(config=config, app_state=app_state | {_KEY: self}, **others)
        self._idle_seconds = config.timeout_keep_alive
        self._requests = 0
        self._next_request: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._transport = transport
        transport.set_write_buffer_limits(high=0)  # so that any unsent byte calls `pause_writing`
        self._expect_request(HEADERS_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_expecting()
        self._stop_watching()
        super().connection_lost(exc)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._watch_reading()
        if len(self._unread) > MOST_UNREAD:
            next(iter(self._unread))._drop()

    def resume_writing(self) -> None:
        self._stop_watching()
        super().resume_writing()

    def request_began(self) -> None:
        self._requests += 1
        self._stop_expecting()

    def request_ended(self) -> None:
        self._requests -= 1
        if not self._requests and not self._transport.is_closing():
            self._expect_request(self._idle_seconds + HEADERS_SECONDS)

    def _expect_request(self, seconds: float) -> None:
        self._next_request = asyncio.get_running_loop().call_later(seconds, self._transport.close)

    def _stop_expecting(self) -> None:
        if self._next_request:
            self._next_request.cancel()

    def _watch_reading(self) -> None:
        unsent = self._transport.get_write_buffer_size()

        def check() -> None:
            if self._transport.get_write_buffer_size() < unsent:
                self._watch_reading()
            else:
                self._drop()

        self._stop_watching()
        self._unread[self] = asyncio.get_running_loop().call_later(UNREAD_SECONDS, check)

    def _stop_watching(self) -> None:
        if timer := self._unread.pop(self, None):
            timer.cancel()

    def _drop(self) -> None:
        self._stop_watching()
        self._transport.abort()


class NotingRequests:
    """ASGI middleware that tells a `Connection` when it has a request under way."""

    def __init__(self, application: Any) -> None:
        self._application = application

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        connection = scope.get("state", {}).get(_KEY)
        if connection is None:
            await self._application(scope, receive, send)
            return
        connection.request_began()
        try:
            await self._application(scope, receive, send)
        finally:
            connection.request_ended()
