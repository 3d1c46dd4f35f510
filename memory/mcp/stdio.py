"""MCP over standard input and output."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from memory.core.tools.table import Group
from memory.mcp.connection import Connection
from memory.mcp.server import build


def serve(connection: Connection, tools: Group, *, model_ticks: bool) -> None:
    with ThreadPoolExecutor(max_workers=1) as thread:  # one, so that a connection's calls run in order
        try:
            asyncio.run(_run(build(lambda _: connection, thread, tools, model_ticks=model_ticks)))
        except* ConnectionError:
            pass  # the client has gone


async def _run(server: Server[Any]) -> None:
    # The SDK's own stream replaces bytes that are not UTF-8 with U+FFFD, which a tool would store. This
    # stream turns them into lone surrogates, so the SDK refuses the request as invalid.
    async with (
        await anyio.open_file(sys.stdin.fileno(), encoding="utf-8", errors="surrogateescape") as lines,
        stdio_server(lines) as (incoming, outgoing),
    ):
        await server.run(incoming, outgoing, server.create_initialization_options())
