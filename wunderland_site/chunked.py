"""Django as WSGI reads only as much of a body as Content-Length declares, and a chunked one declares none."""

import asyncio
from typing import Any

from memory.core import limits

_MOST_AT_ONCE = 16  # bounds the RAM that is held for requests which nobody has authenticated yet


class WholeBodies:
    """ASGI middleware that collects a chunked body, and passes it on with its length."""

    def __init__(self, application: Any) -> None:
        self._application = application
        self._collecting = asyncio.Semaphore(_MOST_AT_ONCE)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http" or b"transfer-encoding" not in dict(scope["headers"]):
            await self._application(scope, receive, send)
            return
        async with self._collecting:
            body = await _collect(receive)
        if body is None:  # half a memory must not be saved as the whole
            return
        headers = [
            each for each in scope["headers"] if each[0] not in (b"transfer-encoding", b"content-length")
        ]
        headers.append((b"content-length", str(len(body)).encode()))
        unread = [{"type": "http.request", "body": body}]

        async def replay() -> Any:
            return unread.pop() if unread else await receive()

        await self._application(scope | {"headers": headers}, replay, send)


async def _collect(receive: Any) -> bytes | None:
    """None if the client went away. It stops past the limit, and the site refuses that by its length."""
    body = bytearray()
    while len(body) <= limits.REQUEST_BYTES:
        message = await receive()
        if message["type"] == "http.disconnect":
            return None
        body += message.get("body", b"")
        if not message.get("more_body"):
            break
    return bytes(body)
