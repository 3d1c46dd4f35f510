"""MCP over stdio beside its peers, and beside an earlier revision.

Calls go through the TypeScript client, as most real ones do. The Python client's own time would hide ours.

The peer is @modelcontextprotocol/server-filesystem, which neither fsyncs nor keeps history. Each write
changes one line. The start is timed through the Python client, up to the result of a first read.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from benchmarks.installation import PROGRAM, RELEASE, installation, let_files_rest
from benchmarks.memories import memory, revisions
from benchmarks.timer import HEADER, row, seconds

PEER = Path(sys.prefix, "node_modules/.bin/mcp-server-filesystem")
CLIENT = Path(__file__).with_name("stdio_client.mjs")


def main(baseline=RELEASE, rounds=500, starts=9):
    if not PEER.exists():
        sys.exit("The peer is a Node.js program. Install npm, and run `make bench` again.")
    with installation() as place, installation(baseline) as earlier:
        calls(place, earlier, baseline, rounds)
        if starts:
            start(place, starts)


def calls(place, earlier, baseline, count):
    text = memory(0)
    for each in (place, earlier):
        each.add("ours", text)
        each.run("agents")
    theirs = str(place.add("theirs", text))
    let_files_rest()
    servers = [
        {"command": PROGRAM, "args": ["mcp", "ours"], "env": place.env},
        {"command": PROGRAM, "args": ["mcp", "ours"], "env": earlier.env},
        {"command": str(PEER), "args": [str(place.root)], "env": place.env},
    ]
    read = [*[call("read_working_memory")] * 2, call("read_text_file", path=theirs)]
    writes = [
        [*[call("update_working_memory", content=each)] * 2, call("write_file", path=theirs, content=each)]
        for each in islice(revisions(text), count)
    ]
    times = timed(servers, [read] * count + [[call("tick_buffer")] * 2, read] * count + writes)
    for work, own_times, target in (
        ("MCP stdio read, nothing changed", times[:count], 2.5),
        ("MCP stdio read, after another call", times[count + 1 : -count : 2], 2.5),
        ("MCP stdio write", times[-count:], 5),
    ):
        took, before, peer = map(statistics.median, zip(*own_times, strict=True))
        row(work, took, f"Revision {baseline}", before, 0.4)
        row(work, took, "server-filesystem", peer, target)


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def timed(servers, rounds):
    """The seconds of each call. A round has one for each server, or for the first few."""
    plan = json.dumps({"servers": servers, "rounds": rounds})
    command = ["node", CLIENT, sys.prefix]
    done = subprocess.run(command, input=plan, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


def start(place, count):
    let_files_rest()
    ours = (place.env, "read_working_memory", PROGRAM, "mcp", "ours")
    minimal = (place.env, "hello", sys.executable, "-m", "benchmarks.minimal_mcp")
    starts = [(first_result(*ours), first_result(*minimal)) for _ in range(count)]
    took, base = map(statistics.median, zip(*starts, strict=True))
    row("MCP stdio, start to first result", took, "A minimal server", base, 1.5)


def first_result(env, tool, command, *arguments):
    parameters = StdioServerParameters(command=command, args=list(arguments), env=env)

    def connect_and_call():
        portal = running.enter_context(start_blocking_portal())
        client = Client(stdio_client(parameters, quiet), mode="legacy")
        running.enter_context(portal.wrap_async_context_manager(client))
        result = portal.call(client.call_tool, tool, {})
        assert not result.is_error, result

    with open(os.devnull, "w") as quiet, ExitStack() as running:  # noqa: PTH123
        return seconds(connect_and_call)  # stopping the server is not timed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--baseline", metavar="REVISION", help=f"in git (default: {RELEASE})")
    parser.add_argument("--rounds", type=int, help="of each kind of call")
    parser.add_argument("--starts", type=int, help="0 leaves out the start")
    options = vars(parser.parse_args())
    print(HEADER)
    main(**options)
