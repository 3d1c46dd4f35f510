import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests import doors
from tests.support import PROJECT, make_agent, run_json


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
