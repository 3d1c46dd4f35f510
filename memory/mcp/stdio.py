"""MCP over standard input and output."""

import asyncio
import json
import os
import signal
import stat
import sys
from collections.abc import AsyncIterable, AsyncIterator, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import redirect_stdout, suppress
from typing import Any

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from memory.core.tools.table import Group
from memory.mcp.connection import Connection
from memory.mcp.server import NOT_UTF8, build

_FLUSH_SECONDS = 0.25


def serve(connection: Connection, tools: Group, flush: Callable[[], None], *, model_ticks: bool) -> None:
    """`flush` runs in the calls' thread: soon after each call, and before the process ends."""
    with ThreadPoolExecutor(max_workers=1) as thread:  # one, so that a connection's calls run in order
        flusher = _Flusher(flush, thread)

        def connection_of(_: object) -> Connection:
            flusher.schedule()
            return connection

        try:
            asyncio.run(_run(build(connection_of, thread, tools, model_ticks=model_ticks), flusher))
        except* ConnectionError:
            pass  # the client has gone
        finally:
            flusher.wait()


class _Flusher:
    def __init__(self, flush: Callable[[], None], thread: Executor) -> None:
        self._flush = flush
        self._thread = thread
        self._is_scheduled = False

    def schedule(self) -> None:
        if not self._is_scheduled:
            self._is_scheduled = True
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self._start)

    def wait(self) -> None:
        self._thread.submit(self._flush).result()

    def terminate(self) -> None:
        """Some clients stop their server with SIGTERM, and do not close its input first."""
        asyncio.get_running_loop().remove_signal_handler(signal.SIGTERM)
        try:
            self.wait()
        finally:
            signal.raise_signal(signal.SIGTERM)

    def _start(self) -> None:
        self._is_scheduled = False
        asyncio.get_running_loop().run_in_executor(self._thread, self._flush)


async def _run(server: Server[Any], flusher: _Flusher) -> None:
    with suppress(NotImplementedError):  # on Windows
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, flusher.terminate)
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
