"""Reads a request's body before it takes a lane or a thread, so that a slow client holds neither."""

import asyncio
from typing import Any

from memory import asgi_messages
from memory.core import limits
from memory.core.errors import Busy, WunderlandError
from wunderland_site import lanes

LONGEST_PAUSE_SECONDS = 20
SLOWEST_BYTES_A_SECOND = 8 * 1024  # on average, or a client could send one byte now and then for ever
MOST_HELD_BYTES = 128 * 1024 * 1024  # for all requests together, signed in or not
SMALL_BYTES = 64 * 1024  # always accepted, since uvicorn buffers this much for any connection

_FRAMING = (b"content-length", b"transfer-encoding")


class _TooSlow(WunderlandError):
    code = "request_timeout"
    status = 408

    def http_headers(self) -> dict[str, str]:
        return {"Connection": "close"}


class WholeBodies:
    """ASGI middleware. It also sets Content-Length, without which Django as WSGI would read no body."""

    def __init__(self, application: Any) -> None:
        self._application = application
        self._held = 0

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http" or not any(name in _FRAMING for name, _ in scope["headers"]):
            await self._application(scope, receive, send)
            return
        declared = int(asgi_messages.header(scope, "Content-Length") or 0)
        if declared > limits.REQUEST_BYTES:  # the API, MCP and the pages each have their own error for this
            await self._pass_on(scope, receive, send, b"", declared)
            return
        body = bytearray()
        try:
            try:
                is_whole = await self._read(receive, body)
            except WunderlandError as error:
                await lanes.refuse(scope, send, error)
                return
            if is_whole:  # half a memory must not be saved as the whole
                await self._pass_on(scope, receive, send, body, len(body))
        finally:
            self._held -= len(body)

    async def _read(self, receive: Any, body: bytearray) -> bool:
        """Read into `body` until it ends or is past the limit. Returns False if the client disconnected."""
        now = asyncio.get_running_loop().time
        began = now()
        while True:
            deadline = min(now(), began + len(body) / SLOWEST_BYTES_A_SECOND) + LONGEST_PAUSE_SECONDS
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise _TooSlow(
                    "The request arrived too slowly, so nothing was done. Send it again."
                ) from None
            if message["type"] == "http.disconnect":
                return False
            part = message.get("body", b"")
            body += part
            self._held += len(part)
            if len(body) > SMALL_BYTES and self._held > MOST_HELD_BYTES:
                raise Busy(
                    "Too many large requests are under way, so nothing was done. Try again in a moment."
                )
            if not message.get("more_body") or len(body) > limits.REQUEST_BYTES:
                return True

    async def _pass_on(
        self, scope: Any, receive: Any, send: Any, body: bytes | bytearray, length: int
    ) -> None:
        headers = [each for each in scope["headers"] if each[0] not in _FRAMING]
        headers.append((b"content-length", str(length).encode()))
        is_read = False

        async def replay() -> Any:
            nonlocal is_read
            if is_read:
                return await receive()
            is_read = True
            return {"type": "http.request", "body": bytes(body)}

        await self._application(scope | {"headers": headers}, replay, send)
