"""Every door takes a user, through real processes and one real server."""

import asyncio
import json
import os
import subprocess

import pytest

from memory import Agent, AsyncAgent
from memory.core.errors import Forbidden
from tests import doors
from tests.doors import output
from tests.support import COMMAND, make_agent, run, run_json

pytestmark = pytest.mark.slow

ANN = "ann+1@example.com/é &x"


def append(door, line):
    output(door, "edit_working_memory", append=f"- {line}")


def test_each_door_writes_the_named_users_memory_and_a_bound_token_no_other(root, serve):
    own = make_agent(root)
    url = serve().url
    token = doors.new_token()
    bound = doors.new_token("--user", ANN)
    remote = os.environ | {"WUNDERLAND_URL": url, "WUNDERLAND_TOKEN": token}

    run("write", "ada", "--user", ANN, stdin="- command\n")
    call = json.dumps({"name": "edit_working_memory", "input": {"append": "- remote"}})
    run("tool", "ada", "--user", ANN, stdin=call, env=remote)
    with doors.mcp_stdio("--user", ANN) as door:
        append(door, "stdio")
    with doors.mcp_http(f"{url}/mcp", bound) as door:
        append(door, "bound")
    with doors.mcp_http(f"{url}/mcp?user=bo", token) as door:
        append(door, "only-bo")
    with doors.mcp_http(f"{url}/mcp?user=bo", bound) as door:
        assert door({"name": "read_working_memory"})["error"]["code"] == "forbidden"
    with Agent.connect(url, token, user=ANN) as agent:
        append(agent.call_tool, "library")
    with Agent.connect(url, bound, user="bo") as agent, pytest.raises(Forbidden):
        agent.build_prompt()

    lines = "- command\n- remote\n- stdio\n- bound\n- library\n"
    assert run("read", "ada", env=remote | {"WUNDERLAND_TOKEN": bound}).stdout == lines
    assert run("turn", "ada", "--user", ANN, stdin="Hi", env=remote).stdout.endswith(lines)
    assert "only-bo" in asyncio.run(AsyncAgent(Agent.open("ada")).for_user("bo").build_prompt()).text
    assert len(run_json("history", "ada", "--user", ANN)) == 5
    assert own.read_text() == "- base\n"


def test_the_command_lists_exports_and_erases_and_asks_only_on_a_terminal(root, data):
    make_agent(root)
    append(Agent.open("ada", user=ANN).call_tool, "Lives in Porto")
    assert run("user", "list", "ada").stdout == f"{ANN}\n"
    assert "Porto" in json.loads(run("user", "export", "ada", ANN).stdout)["memory"]

    if os.name == "posix":
        keyboard, terminal = os.openpty()
        os.write(keyboard, b"n\n")
        asked = subprocess.run(
            [*COMMAND, "user", "erase", "ada", ANN], stdin=terminal, capture_output=True, text=True
        )
        os.close(keyboard)
        os.close(terminal)
        assert "[y/N] Error: Nothing was done." in asked.stderr

    assert run("user", "erase", "ada", ANN).stderr == "Erased.\n"
    stored = b"".join(
        path.read_bytes() for folder in (root, data) for path in folder.rglob("*") if path.is_file()
    )
    assert b"Porto" not in stored
    assert b"ann+1" not in stored
    run("delete", "ada")
    assert list(root.iterdir()) == []
