"""Reads headers and sends responses in plain ASGI, for the endpoints that are served without Django."""

import json
from collections.abc import Mapping
from typing import Any

from memory.core.errors import WunderlandError, failure


def header(scope: Any, name: str) -> str:
    """The header's value, or "" if the request does not have it."""
    value: bytes = dict(scope["headers"]).get(name.lower().encode(), b"")
    return value.decode("latin-1")


async def answer(send: Any, status: int, body: bytes, headers: Mapping[str, str]) -> None:
    headers = {**headers, "Cache-Control": "no-store"}
    encoded = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": status, "headers": encoded})
    await send({"type": "http.response.body", "body": body})


async def answer_json(
    send: Any, status: int, value: object, headers: Mapping[str, str] | None = None
) -> None:
    await answer(
        send, status, json.dumps(value).encode(), {"Content-Type": "application/json", **(headers or {})}
    )


async def refuse(send: Any, error: WunderlandError) -> None:
    await answer_json(send, error.status, failure(error), error.http_headers())
