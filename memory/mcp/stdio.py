"""MCP over standard input and output."""

import asyncio
import json
import os
import stat
import sys
from collections.abc import AsyncIterable, AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from typing import Any

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from memory.core.tools.table import Group
from memory.mcp.connection import Connection
from memory.mcp.server import NOT_UTF8, build


def serve(connection: Connection, tools: Group, *, model_ticks: bool) -> None:
    with ThreadPoolExecutor(max_workers=1) as thread:  # one, so that a connection's calls run in order
        try:
            asyncio.run(_run(build(lambda _: connection, thread, tools, model_ticks=model_ticks)))
        except* ConnectionError:
            pass  # the client has gone


async def _run(server: Server[Any]) -> None:
    pipes: Any = await _Pipes.open() if _has_pipes() else None
    lines: Any = _decoded(pipes or anyio.wrap_file(sys.stdin.buffer))
    async with stdio_server(lines, pipes) as (incoming, outgoing):
        with redirect_stdout(sys.stderr):  # a stray print must not reach the client
            await server.run(incoming, outgoing, server.create_initialization_options())


async def _decoded(lines: AsyncIterable[bytes]) -> AsyncIterator[str]:
    """The SDK would put U+FFFD in place of bytes that are not UTF-8, and a tool would store that."""
    async for line in lines:
        try:
            yield line.decode()
        except UnicodeDecodeError:
            yield _marked(line.decode(errors="replace"))


def _marked(line: str) -> str:
    """The request is still passed on, so that the client gets an answer. The mark makes that a refusal."""
    try:
        request = json.loads(line)
        request["params"]["_meta"] = (request["params"].get("_meta") or {}) | {NOT_UTF8: True}
    except (ValueError, LookupError, TypeError, AttributeError):
        return line  # it is no tool call
    return json.dumps(request)


def _has_pipes() -> bool:
    """Whether the event loop can wait on both streams, and may make them non-blocking."""
    incoming, outgoing, errors = (os.fstat(descriptor) for descriptor in (0, 1, 2))
    return (
        sys.platform != "win32"
        and all(stat.S_ISFIFO(each.st_mode) or stat.S_ISSOCK(each.st_mode) for each in (incoming, outgoing))
        and not any(os.path.samestat(outgoing, other) for other in (incoming, errors))
    )


class _Pipes:
    """Standard input and output on the event loop. The SDK's own streams cost three thread hops a call."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @classmethod
    async def open(cls) -> "_Pipes":
        loop = asyncio.get_running_loop()
        reader = asyncio.StreamReader(limit=sys.maxsize // 2)
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), _own_copy(0, "rb"))
        transport, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), _own_copy(1, "wb")
        )
        transport.set_write_buffer_limits(0)  # so that a flush waits for the last byte
        return cls(reader, asyncio.StreamWriter(transport, protocol, None, loop))

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._reader

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        await self._writer.drain()


def _own_copy(descriptor: int, mode: str) -> Any:
    """A transport closes its file at the end, so it gets a duplicate of the descriptor."""
    return os.fdopen(os.dup(descriptor), mode, buffering=0)
