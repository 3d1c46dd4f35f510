"""What the library, the commands and `sync` make of a server's refusals."""

import json
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from memory import Agent, Unavailable
from memory.core.errors import RateLimited, failure, from_code
from memory.core.server_answers import seconds_to_wait
from memory.core.store.mirrors import PROTOCOL
from memory.shell import remote
from memory.sync.server import SyncServer

FINE = {
    "success": True,
    "protocol": PROTOCOL,
    "items": [{"id": "ada"}],
    "agents": {},
    "output": {"text": "- x\n", "warnings": []},
}


@pytest.fixture
def server():
    """It gives each of `refusals` once, and after that an answer which every client takes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            error, retry_after = server.refusals.pop(0) if server.refusals else (None, "")
            self.send_response(error.status if error else 200)
            if retry_after:
                self.send_header("Retry-After", retry_after)
            self.end_headers()
            self.wfile.write(json.dumps(failure(error) if error else FINE).encode())

        def do_POST(self):
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.refusals = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def raising(answer):
    """A tool's refusal is an answer, for the model to read."""
    if not answer["success"]:
        raise from_code(answer["error"]["code"], answer["error"]["message"])


@pytest.fixture(params=["library", "command", "sync"])
def read(request, server):
    agent = Agent.connect(server.url, "token")
    return {
        "library": lambda: raising(agent.call_tool({"name": "read_working_memory"})),
        "command": lambda: remote.main("read", ["ada"], server.url, "token"),
        "sync": SyncServer(server.url, "token").state,
    }[request.param]


def test_a_read_is_tried_again_after_the_wait_that_the_server_names(server, read, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    server.refusals += [(Unavailable("Busy."), "1"), (Unavailable("Busy."), "2")]
    read()
    assert waits == [1, 2]


@pytest.mark.parametrize(("retry_after", "tries"), [("", 1), ("60", 1), ("0", 4)])
def test_a_read_gives_up_with_the_servers_words(server, read, retry_after, tries):
    server.refusals += [(Unavailable("Busy."), retry_after)] * 10
    with pytest.raises(Unavailable, match="Busy"):
        read()
    assert len(server.refusals) == 10 - tries


def test_a_rate_limit_says_how_long_it_lasts(server, read):
    server.refusals.append((RateLimited("Wait."), "17"))
    with pytest.raises(RateLimited) as refusal:
        read()
    assert refusal.value.retry_after == 17


def test_what_may_change_something_is_never_sent_twice(server):
    agent = Agent.connect(server.url, "token")
    for change in (
        lambda: raising(agent.call_tool({"name": "edit_working_memory", "input": {"append": "- x"}})),
        lambda: agent.begin_turn("Hi"),
    ):
        server.refusals.append((Unavailable("Busy."), "0"))
        with pytest.raises(Unavailable, match="Busy"):
            change()


def test_retry_after_may_be_a_date():
    assert seconds_to_wait(formatdate(time.time() + 600, usegmt=True)) == pytest.approx(600, abs=10)
    assert seconds_to_wait(formatdate(0, usegmt=True)) == 0
    assert seconds_to_wait("-1") is None


def test_a_prompt_from_an_older_server_says_to_upgrade_the_server(server, monkeypatch):
    old_prompt = {
        "text": "",
        "counter": "o200k_base",
        "runtime_section": None,
        "persistent": {"text": "", "tokens": 0, "limit": 200, "truncated": False, "dropped_lines": []},
        "memories": [],
    }
    for key, value in old_prompt.items():
        monkeypatch.setitem(FINE, key, value)
    with Agent.connect(server.url, "token") as agent, pytest.raises(Unavailable, match="Upgrade the server"):
        agent.begin_turn("Hello")
