"""The same tool calls through the library, HTTP, the command and both MCP transports."""

import json
from contextlib import ExitStack

import httpx2
import pytest

from memory import Agent
from memory.core.tools.table import TOOLS
from tests import doors
from tests.doors import output
from tests.support import make_agent

REFUSALS = [
    ("update_working_memory", {}, "invalid_input", "needs the argument `content`"),
    ("update_working_memory", {"contnet": "x"}, "invalid_input", "Did you mean `content`?"),
    ("update_working_memory", {"content": 7}, "invalid_input", "must be text"),
    ("update_working_memory", {"content": "a\0"}, "invalid_input", "NUL"),
    ("update_working_memory", {"content": "a" * 1_100_000}, "limit_exceeded", "1 MiB"),
    ("update_working_memory", {"content": "x", "base_version": "no\0ne"}, "conflict", "as it is now"),
    ("edit_working_memory", {"old": "absent", "new": "x"}, "invalid_input", "not in the memory"),
    ("edit_working_memory", {"old": "same", "new": "x"}, "invalid_input", "more than once"),
    ("edit_working_memory", {"append": "x", "old": "y"}, "invalid_input", "either"),
    ("update_working_memory", {"content": "- ... (rest unchanged)"}, "invalid_input", "is a placeholder"),
    ("edit_working_memory", {"append": "- x</append>"}, "invalid_input", "tool-call markup"),
    ("store_item", {"content": "x", "tags": "today"}, "invalid_input", "list of strings"),
    ("store_item", {"content": "x", "priority": "urgent"}, "invalid_input", "critical, high"),
    ("rehearse_item", {"item_id": "no\0ne"}, "not_found", "store it again"),
]
SURROGATE = {"name": "update_working_memory", "input": {"content": "a\ud800"}}


@pytest.fixture(params=["library", "http", "command", "mcp-stdio", "mcp-http"])
def way(request):
    return request.param


@pytest.fixture
def path(root):
    return make_agent(root, text="## Facts\n- same\n- same again\n")


@pytest.fixture
def door(way, path, serve):
    with ExitStack() as stack:
        match way:
            case "library":
                yield Agent.open("ada").call_tool
            case "http":
                yield Agent.connect(serve().url, doors.new_token()).call_tool
            case "command":
                yield doors.command
            case "mcp-stdio":
                yield stack.enter_context(doors.mcp_stdio())
            case "mcp-http":
                yield stack.enter_context(doors.mcp_http(f"{serve().url}/mcp", doors.new_token()))


def test_every_door_gives_the_same_results_and_the_same_refusals(way, door, path):
    original = path.read_text()
    for name, arguments, code, cause in REFUSALS:
        error = door({"name": name, "input": arguments})["error"]
        assert error["code"] == code, error["message"]
        assert cause in error["message"], error["message"]
    if not way.startswith("mcp"):  # the official client cannot encode a lone surrogate; see the next test
        assert "surrogate" in door(SURROGATE)["error"]["message"]
        assert "Did you mean `read_working_memory`?" in door({"name": "read_memory"})["error"]["message"]
    assert path.read_text() == original

    used = set()

    def call(name, **arguments):
        used.add(name)
        return output(door, name, **arguments)

    read = call("read_working_memory")
    assert read["content"] == original
    assert read["token_limit"] == 200
    assert read["headroom"] == 200 - read["tokens_used"]
    path.write_text(original + "- theirs\n")
    updated = call("update_working_memory", content="## Facts\n- same\n", base_version=None)
    assert updated["status"] == "merged"
    assert updated["lines_removed"] == 1
    assert updated["removed"] == ["- same again"]
    assert (
        call("edit_working_memory", append="- 会議", section="## Plans", old="", new="")["status"] == "saved"
    )

    first = call("store_item", content="one", priority="high", tags=["t"])["item_id"]
    second = call("store_item", content="two", tags=["t"])["item_id"]
    pair = {"item_ids": [first, second], "shared_tags": ["t"], "activation_gap": 0.25}
    assert call("find_interference")["interference_pairs"] == [pair]
    assert call("rehearse_item", item_id=first)["activation"] == 1
    assert call("tick_buffer")["expired_count"] == 0
    assert call("retrieve_item", item_id=first)["age_ticks"] == 1
    assert call("consolidation_candidates")["count"] == 1
    assert call("consolidate_item", item_id=first, section="Plans")["status"] == "saved"
    assert call("remove_item", item_id=second)["item_count"] == 1
    assert call("retrieve_by_tag", tag="t") == call("retrieve_by_type", buffer_type="episodic")
    assert call("clear_buffer")["cleared_count"] == 1
    assert call("buffer_status")["load_level"] == "idle"
    assert path.read_text() == "## Facts\n- same\n- theirs\n\n## Plans\n- 会議\n- one\n"
    assert used == set(TOOLS)


@pytest.mark.slow
def test_at_every_door_a_first_update_removes_nothing_and_an_append_outlasts_another_windows_update(
    door, path
):
    original = path.read_text()
    error = door({"name": "update_working_memory", "input": {"content": "- Likes tea\n"}})["error"]
    assert error["code"] == "conflict"
    assert error["content"] == original
    assert path.read_text() == original

    output(door, "edit_working_memory", append="- Allergic to nuts")
    output(door, "update_working_memory", content="## Facts\n- Likes tea\n")
    assert path.read_text() == "## Facts\n- Likes tea\n- Allergic to nuts\n"


def test_a_lone_surrogate_over_mcp_is_refused(path, serve):
    original = path.read_text()
    params = {"name": SURROGATE["name"], "arguments": SURROGATE["input"]}
    response = httpx2.post(
        f"{serve().url}/mcp",
        content=json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}),
        headers={
            "Authorization": f"Bearer {doors.new_token()}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
        },
    )
    assert response.status_code == 400
    assert response.json()["error"] == {"code": -32700, "message": "Parse error"}
    assert path.read_text() == original
