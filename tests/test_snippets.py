"""What the Connect tab shows works as it is pasted, with no variables but its own.

These use the packages that are here. `test_fresh_installs.py` also runs the install lines.
"""

import json
import os
import re
import shlex
import subprocess
import sysconfig
import tomllib
from pathlib import Path

import pytest

from tests import doors
from tests.doors import output
from tests.scripted_openai import Call, scripted_openai
from tests.snippets import connect_tab
from tests.support import POSTGRES, bullets, make_agent

pytestmark = pytest.mark.slow

NAME = "it's $(odd)"
FURTHER_RUNS = {
    "openai-agents": "Runner.run_sync(agent, [*result.to_input_list(), {'role': 'user', 'content': said}])",
    "pydantic-ai": "agent.run_sync(said, message_history=result.all_messages())",
}


@pytest.fixture
def bare(home):
    """The variables of a machine on which the install step has been done."""
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    return {"HOME": str(home), "PATH": path, "WUNDERLAND_OFFLINE": "1"}


def connected(server, bare):
    if "url" not in server:
        return doors.mcp_stdio(parameters=server | {"env": bare | server["env"]})
    headers = server.get("headers") or server["http_headers"]
    return doors.mcp_http(server["url"], headers["Authorization"].split()[1])


def run_python(snippets, variables):
    script = f"{snippets['token']}\npython -c {shlex.quote(snippets['program'])}"
    return subprocess.check_output(["sh", "-ec", script], env=variables, text=True)


def as_vscode_fills_in(settings, token):
    [asked] = json.loads(settings)["inputs"]
    return json.loads(settings.replace(f"${{input:{asked['id']}}}", token))["servers"]["wunderland-memory"]


@pytest.mark.parametrize("machine", ["this", "another"])
def test_claude_codes_hooks_and_tools_share_a_session_for_each_window(root, serve, bare, machine):
    path = make_agent(root, NAME, bullets(60))
    with connect_tab(serve(), NAME) as choose:
        snippets = choose("claude-code", machine=machine, buffer="on")
    settings = json.loads(snippets["settings"])
    assert not re.search("wm_[0-9a-f]{8}", snippets["settings"] + snippets["mcp"])
    if "token" in snippets:
        subprocess.run(["sh", "-ec", snippets["token"]], env=bare, check=True)
    if machine == "another":
        assert Path(settings["env"]["WUNDERLAND_TOKEN_FILE"]).expanduser().stat().st_mode & 0o777 == 0o600

    def variables(window, conversation):
        told = {"CLAUDE_CODE_MESSAGING_SOCKET": window, "CLAUDE_CODE_SESSION_ID": conversation}
        return settings["env"] | told

    def run_hook(event, window, conversation, **sent):
        [hook] = settings["hooks"][event][0]["hooks"]
        return subprocess.check_output(
            [hook["command"], *hook["args"]],
            input=json.dumps({"session_id": conversation, **sent}),
            env=bare | variables(window, conversation),
            text=True,
        )

    command, *arguments = shlex.split(snippets["mcp"].partition(" -- ")[2])
    server = {"command": command, "args": arguments, "env": variables("left", "first")}
    with connected(server, bare) as mcp:
        assert "tick_buffer" not in [tool.name for tool in mcp.ask("list_tools").tools]
        item_id = output(mcp, "store_item", content="in mind")["item_id"]
        assert "- in mind" in run_hook("SessionStart", "left", "after /clear")
        assert "- in mind" in run_hook("UserPromptSubmit", "left", "after /clear", prompt="Hello")
        assert "- in mind" not in run_hook("UserPromptSubmit", "right", "second", prompt="Hello")
        assert output(mcp, "retrieve_item", item_id=item_id)["age_ticks"] == 1
        output(mcp, "update_working_memory", content="- new\n")
    assert "number 0 " not in path.read_text()
    assert "number 59 " in path.read_text()  # the hooks showed it only the first lines


def test_the_other_snippets_work_with_a_read_only_token(root, serve, bare):
    make_agent(root, NAME)
    with connect_tab(serve(), NAME, read_only="on") as choose:
        curl = choose("curl")
        python = choose("python")
        token = re.search(r"wm_\w+", curl["turn"])[0]
        servers = [
            tomllib.loads(choose("codex", machine="another")["config"])["mcp_servers"]["wunderland-memory"],
            as_vscode_fills_in(choose("vscode", machine="another")["config"], token),
            json.loads(choose("mcp", machine="this")["config"])["mcpServers"]["wunderland-memory"],
            json.loads(choose("claude-desktop", machine="another")["config"])["mcpServers"][
                "wunderland-memory"
            ],
        ]

    def answer_to(command):
        return json.loads(subprocess.check_output(f"{command} -s", shell=True, env=bare))

    assert answer_to(curl["turn"])["text"] == "## Persistent Memory\n- base\n"
    assert answer_to(curl["tool"])["output"]["content"] == "- base\n"
    assert len(answer_to(curl["toolset"])["memory"]["tools"]) == 3
    assert "## Persistent Memory" in run_python(python, bare)
    tool_counts = []
    for server in servers:
        with connected(server, bare) as mcp:
            assert output(mcp, "read_working_memory")["content"] == "- base\n"
            tool_counts.append(len(mcp.ask("list_tools").tools))
    assert tool_counts == [1, 1, 1 if POSTGRES else 3, 1]  # on this machine, SQLite needs no token


@pytest.mark.parametrize("framework", FURTHER_RUNS)
def test_a_frameworks_agent_has_the_memory_in_every_request_and_items_expire(root, serve, bare, framework):
    make_agent(root, config={"workingMemoryBuffer": {"maxAge": 2}})
    with connect_tab(serve()) as choose:
        snippets = choose(framework, buffer="on")
    snippets["program"] += f"\nfor said in 'Two', 'Three':\n    result = {FURTHER_RUNS[framework]}"
    replies = [
        Call("edit_working_memory", '{"append": "- Likes tea", "old": "", "new": ""}'),
        Call("store_item", '{"content": "brewing"}'),
        Call("store_item", '{"wrong": 1}'),
        *["Noted."] * 3,
    ]
    with scripted_openai(replies) as (model, requests):
        said = run_python(snippets, bare | model)

    assert said == "Noted.\n"
    instructions = [request["instructions"] for request in requests]
    assert all(
        text.startswith("Be brief.") and "## Persistent Memory\n- base" in text for text in instructions
    )
    assert ["- Likes tea" in text for text in instructions] == [False, True, True, True, True, True]
    assert not any("- brewing" in text for text in instructions)
    assert [json.dumps(request["input"]).count("- brewing") for request in requests] == [0, 0, 1, 1, 1, 0]
    assert "has no argument" in requests[3]["input"][-1]["output"]
    assert "tick_buffer" not in json.dumps(requests)
