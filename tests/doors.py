"""The command and the MCP transports, each as a function that takes a tool call and returns its answer."""

import json
import os
from contextlib import asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support import COMMAND, run


def new_token(*options, agent="ada"):
    return run("token", "create", "--agent", agent, *options).stdout.strip()


def command(call, session="default"):
    done = run("tool", "ada", "--session", session, stdin=json.dumps(call), check=False)
    answer = json.loads(done.stdout)
    assert answer["success"] == (done.returncode == 0)
    return answer


class Mcp:
    """The official client, wrapped so that synchronous tests can call it."""

    def __init__(self, portal, client):
        self.portal = portal
        self.client = client

    def ask(self, method, *arguments):
        return self.portal.call(getattr(self.client, method), *arguments)

    def __call__(self, call):
        result = self.ask("call_tool", call["name"], call.get("input"))
        assert json.loads(result.content[0].text) == result.structured_content
        assert result.is_error != result.structured_content["success"]
        return result.structured_content


@contextmanager
def _driven(client):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client) as entered:
        yield Mcp(portal, entered)


def mcp_stdio(*options, parameters=None, **client_options):
    parameters = parameters or {
        "command": COMMAND[0],
        "args": [*COMMAND[1:], "mcp", "ada", *options],
        "env": dict(os.environ),
    }
    return _driven(Client(StdioServerParameters(**parameters), **client_options))


def mcp_http(url, token, **client_options):
    @asynccontextmanager
    async def client():
        async with (
            httpx2.AsyncClient(
                headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=30
            ) as http,
            Client(streamable_http_client(url, http_client=http), **client_options) as connected,
        ):
            yield connected

    return _driven(client())


def output(door, name, **arguments):
    answer = door({"name": name, "input": arguments})
    assert answer["success"], answer
    return answer["output"]
