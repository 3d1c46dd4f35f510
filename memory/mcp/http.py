"""MCP over Streamable HTTP. It keeps no state of its own: a caller is a token, `?user=` and `?session=`.

`?tools=` chooses the tools that a client is offered, as `--tools` does over standard input and output.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, cast, get_args
from urllib.parse import urlsplit

from django.conf import settings
from django.http.request import split_domain_port, validate_host

from memory import asgi_messages
from memory.core import parameters
from memory.core.errors import Forbidden, WunderlandError
from memory.core.names import checked_session
from memory.core.tools import table
from memory.mcp.connection import Connection
from memory.services import database
from memory.services.accounts import access_tokens
from memory.services.sessions import commands
from memory.services.sessions.named_memory import NamedMemory

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager


class McpEndpoint:
    """An ASGI application. The SDK is loaded by the first request that has a valid token."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(max_workers=12, thread_name_prefix="mcp")
        self._ready = asyncio.Event()
        self._running: asyncio.Task[None] | None = None
        self._managers: dict[table.Group, StreamableHTTPSessionManager] = {}

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        identify = partial(database.in_worker, partial(_identify, scope))
        loop = asyncio.get_running_loop()
        try:
            scope["mcp_connection"], tools = await loop.run_in_executor(self._threads, identify)
        except WunderlandError as error:
            await asgi_messages.refuse(send, error)
            return
        self._running = self._running or asyncio.create_task(self._run())
        await self._ready.wait()
        if tools in self._managers:
            await self._managers[tools].handle_request(scope, receive, send)
        else:
            await self._running  # the managers failed to start, so raise that error

    async def _run(self) -> None:
        try:
            async with AsyncExitStack() as running:
                for tools in get_args(table.Group):  # the SDK fixes a server's instructions when it is built
                    manager = await asyncio.to_thread(self._build, tools)
                    await running.enter_async_context(manager.run())
                    self._managers[tools] = manager
                self._ready.set()
                await asyncio.Future()  # until the server's loop ends
        finally:
            self._ready.set()

    def _build(self, tools: table.Group) -> "StreamableHTTPSessionManager":
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
        from mcp.server.transport_security import TransportSecuritySettings

        from memory.mcp.server import build

        return StreamableHTTPSessionManager(
            build(lambda context: context.request.scope["mcp_connection"], self._threads, tools),  # type: ignore[union-attr]
            json_response=True,
            stateless=True,
            # `_identify` checks Host and Origin by Django's rules, so that there is one list of hosts.
            security_settings=TransportSecuritySettings(enable_dns_rebinding_protection=False),
            max_request_body_size=settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
        )


def _identify(scope: Any) -> tuple[Connection, table.Group]:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    hosts = [headers.get("host", "")]
    if "origin" in headers:
        hosts.append(_host_of(headers["origin"]))
    if not all(validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS) for host in hosts):
        raise Forbidden("This Host or Origin is not allowed. Add it to WUNDERLAND_ALLOWED_HOSTS.")
    actor = access_tokens.authenticate(headers.get("authorization", ""))
    query = parameters.checked_query(scope["query_string"], ("agent", "session", "memory", "user", "tools"))
    tools = cast(table.Group, query.get("tools", "all"))
    table.tools_in(tools)  # refuses an unknown group
    session = checked_session(query.get("session", ""))
    target = NamedMemory(actor, query.get("agent", ""), query.get("memory", ""), query.get("user"))

    def call_tool(call: object, news: bool = True) -> dict[str, Any]:
        size = int(headers.get("content-length", 0))
        return database.in_worker(partial(target.call_tool, session, call, size, news=news))

    connection = Connection(
        call_tool=call_tool,
        read_memory=lambda: call_tool({"name": "read_working_memory"}, news=False)["content"],
        prompt=lambda: database.in_worker(lambda: target.prompt(session).text),
        tidy_prompt=lambda: database.in_worker(lambda: commands.tidy_prompt(target.open(session))),
        read_only=actor.read_only,
    )
    return connection, tools


def _host_of(origin: str) -> str:
    try:
        return urlsplit(origin).netloc
    except ValueError:
        return ""
