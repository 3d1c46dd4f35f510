"""MCP over standard input and output."""

import asyncio
import sys
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import redirect_stdout
from typing import Any, TextIO

from anyio import AsyncFile
from mcp.server import Server
from mcp.server.stdio import stdio_server

from memory.mcp.caller import McpCaller
from memory.mcp.server import build


def serve(caller: McpCaller) -> None:
    # One thread each, so that calls run in order and answers leave in order.
    with ThreadPoolExecutor(max_workers=1) as worker, ThreadPoolExecutor(max_workers=1) as writer:
        answers = _Answers(sys.stdout, writer)
        with redirect_stdout(sys.stderr):  # a stray print must not reach the client
            asyncio.run(_run(build(lambda _: caller, worker, caller.tools), answers))


async def _run(server: Server[Any], answers: AsyncFile[str]) -> None:
    async with stdio_server(stdout=answers) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


class _Answers(AsyncFile[str]):
    """Hands an answer to a thread and goes on. The SDK's own output waits for a thread twice for each."""

    def __init__(self, stream: TextIO, thread: Executor) -> None:
        super().__init__(stream)
        self._thread = thread
        self._last: Future[None] | None = None

    async def write(self, text: str) -> int:
        if self._last and (not self._last.done() or self._last.exception()):
            await asyncio.wrap_future(self._last)  # the client is slow to read, or has stopped
        self._last = self._thread.submit(print, text, end="", file=self.wrapped, flush=True)
        return len(text)

    async def flush(self) -> None:
        """Each write has flushed."""
