"""MCP over stdio beside its peers, all through the SDK's own client."""

import os
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from benchmarks.installation import PROGRAM, installation, let_files_rest
from benchmarks.measuring import medians, row, seconds
from benchmarks.memories import memory, revisions

PEER = Path(sys.prefix, "node_modules/.bin/mcp-server-filesystem")


@contextmanager
def connected(env, command, *arguments):
    parameters = StdioServerParameters(command=str(command), args=list(map(str, arguments)), env=env)
    with open(os.devnull, "w") as quiet, start_blocking_portal() as portal:  # noqa: PTH123
        client = Client(stdio_client(parameters, quiet), mode="legacy")
        with portal.wrap_async_context_manager(client):

            def call(name, **given):
                result = portal.call(client.call_tool, name, given)
                assert not result.is_error, result
                return result

            yield call


def main():
    if not PEER.exists():
        sys.exit("The peer is a Node.js program. Install npm, and run `make bench` again.")
    with installation() as place:
        text = memory(0)
        place.add("ours", text)
        theirs = str(place.add("theirs", text))
        place.run("agents")
        let_files_rest()
        with (
            connected(place.env, PROGRAM, "mcp", "ours") as ours,
            connected(place.env, PEER, place.root) as peer,
        ):
            took, base = medians(
                lambda: ours("read_working_memory"), lambda: peer("read_text_file", path=theirs), rounds=500
            )
            row("MCP stdio read", took, "server-filesystem", base, 2.5)
            mine, its = revisions(text), revisions(text)
            took, base = medians(
                lambda: ours("update_working_memory", content=next(mine)),
                lambda: peer("write_file", path=theirs, content=next(its)),
                rounds=500,
            )
            row("MCP stdio write", took, "server-filesystem", base, 5)
        let_files_rest()
        ours = (place.env, "read_working_memory", PROGRAM, "mcp", "ours")
        minimal = (place.env, "hello", sys.executable, "-m", "benchmarks.minimal_mcp")
        starts = [(first_result(*ours), first_result(*minimal)) for _ in range(9)]
        took, base = (sorted(column)[4] for column in zip(*starts, strict=True))
        row("MCP stdio, start to first result", took, "A minimal server", base, 1.5)


def first_result(env, tool, *command):
    with ExitStack() as running:  # stopping the server is not timed
        return seconds(lambda: running.enter_context(connected(env, *command))(tool))
