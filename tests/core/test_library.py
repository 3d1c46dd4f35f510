import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import jsonschema
import pytest

import memory
from memory import Agent, BufferClient, tool_schemas
from tests import doors
from tests.support import PROJECT, bullets, make_agent, run_json


def test_an_agent_works_with_no_django_and_no_database(root, tmp_path):
    code = """
import sys
from memory import Agent
Agent.create("ada").call_tool({"name": "edit_working_memory", "input": {"append": "- one"}})
print(Agent.open("ada").build_prompt().text.splitlines()[-1], "django" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "- one False\n"
    assert list((tmp_path / "data").iterdir()) == []


def test_the_prompt_follows_the_file_the_config_and_the_buffer(root):
    path = make_agent(root)
    agent = Agent.open("ada")
    assert agent.build_prompt() == agent.build_prompt()
    path.write_text("- next\n")
    assert "- next" in agent.build_prompt().text
    agent.buffer.store_item("in mind", tags=("t",))
    assert agent.build_prompt().text.endswith("## Active Context\n- in mind\n")
    path.with_name("agent.config.json").write_text('{"memory": {"retrievalBudgetTokens": 8000}}')
    assert (agent.build_prompt().persistent.limit, agent.build_prompt(2000).persistent.limit) == (400, 100)
    shutil.rmtree(path.parent)
    with pytest.raises(memory.NotFound, match="is gone"):
        agent.build_prompt()


def test_a_buffer_on_its_own_cannot_consolidate():
    client = BufferClient()
    with pytest.raises(memory.InvalidInput, match=r"Agent\.open"):
        client.consolidate_item(client.store_item("a", priority="critical")["item_id"])


def test_schemas_are_valid_in_both_formats():
    openai, anthropic = tool_schemas("openai"), tool_schemas("anthropic")
    assert [tool["function"]["parameters"] for tool in openai] == [tool["input_schema"] for tool in anthropic]
    for tool in anthropic:
        jsonschema.Draft202012Validator.check_schema(tool["input_schema"])
    assert len(tool_schemas("openai", "memory")) == 3


def test_a_connected_agent_gets_the_same_prompt_and_clear_errors(root, serve):
    make_agent(root, text=bullets(60))
    server, token = serve(), doors.new_token()
    agent = Agent.connect(server.url, token, session="s 1")
    assert (agent.id, agent.build_prompt(3000)) == ("ada", Agent.open("ada").build_prompt(3000))
    with pytest.raises(memory.NotFound):
        agent.buffer.rehearse_item("nope")
    with pytest.raises(memory.Unauthorized, match="unknown"):
        Agent.connect(server.url, "wm_wrong")
    with pytest.raises(memory.Unavailable, match="Check the address"):
        Agent.connect(f"{server.url}/elsewhere", token)
    server.stop()
    with pytest.raises(memory.Unavailable, match="is running"):
        agent.build_prompt()


def test_a_server_that_never_answers_times_out():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(memory.Unavailable, match="timed out"),
    ):
        Agent.connect(f"http://127.0.0.1:{silent.getsockname()[1]}", "wm_any", timeout=0.2)


def test_one_session_is_safe_under_calls_from_several_processes(root, serve):
    make_agent(root, config={"workingMemoryBuffer": {"decay": 0, "maxAge": 1000}})
    token = doors.new_token()
    agents = [Agent.connect(server.url, token) for server in (serve(), serve())]
    item_id = agents[0].buffer.store_item("counted")["item_id"]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda agent: agent.buffer.tick_buffer(), agents * 40))
    assert doors.output(doors.command, "retrieve_item", item_id=item_id)["age_ticks"] == 80
    assert doors.command({"name": "buffer_status"}, "other")["output"]["item_count"] == 0


def test_the_example_loop_runs_against_a_scripted_endpoint(root, serve):
    make_agent(root)
    calls = [
        ("edit_working_memory", '{"append": "- Likes tea"}'),
        ("store_item", '{"content": "brewing"}'),
        ("store_item", "{broken"),
    ]
    tool_calls = [
        {"id": str(n), "function": {"name": name, "arguments": given}}
        for n, (name, given) in enumerate(calls)
    ]
    replies = [{"tool_calls": tool_calls}, {"content": "Noted."}, {"content": "Tea."}]
    requests = []

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps({"choices": [{"message": {"role": "assistant", **replies.pop(0)}}]}).encode()
            )

    with HTTPServer(("127.0.0.1", 0), Endpoint) as endpoint:
        threading.Thread(target=endpoint.serve_forever, args=[0.01], daemon=True).start()
        settings = {
            "WUNDERLAND_URL": serve().url,
            "WUNDERLAND_TOKEN": doors.new_token(),
            "OPENAI_BASE_URL": f"http://127.0.0.1:{endpoint.server_port}/v1",
            "OPENAI_MODEL": "scripted",
            "OPENAI_API_KEY": "none",
        }
        example = [sys.executable, PROJECT / "examples/agent_loop.py"]
        said = subprocess.check_output(
            example, input="I like tea\nWhat do I like?\n", env=os.environ | settings, text=True
        )
        endpoint.shutdown()

    assert said == "Noted.\nTea.\n"
    assert "- Likes tea\n\n## Active Context\n- brewing" in requests[2]["messages"][0]["content"]
    assert "must be a JSON object" in requests[1]["messages"][-1]["content"]
    assert run_json("history", "ada")[0]["source"] == "tool"
    item = doors.command({"name": "retrieve_by_type", "input": {"buffer_type": "episodic"}}, "example-loop")
    assert item["output"]["items"][0]["age_ticks"] == 2


def test_an_agent_is_told_when_it_has_made_a_section():
    agent = Agent.create("ada")
    calls = ({"append": "- x", "section": title} for title in ("Preferences", "user preferences"))
    made, found = (
        agent.call_tool({"name": "edit_working_memory", "input": call})["output"] for call in calls
    )
    assert ("new section" in made["notes"][0], "“User Preferences”" in made["notes"][0]) == (True, True)
    assert found["notes"] == []
