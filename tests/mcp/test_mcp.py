import json
import subprocess

import httpx2
import pytest
from mcp import MCPError

from memory.core import files
from tests import doors
from tests.doors import output
from tests.support import COMMAND, bullets, eventually, make_agent, run, run_json

pytestmark = pytest.mark.usefixtures("data")


@pytest.mark.slow
@pytest.mark.parametrize(("transport", "mode"), [("stdio", "legacy"), ("http", "legacy"), ("http", "auto")])
def test_a_client_gets_instructions_hints_resources_and_a_prompt(root, serve, transport, mode):
    make_agent(root, text=bullets(60))
    if transport == "http":
        connection = doors.mcp_http(f"{serve().url}/mcp", doors.new_token(), mode=mode)
    else:
        connection = doors.mcp_stdio(mode=mode)
    with connection as mcp:
        assert "read_working" in mcp.client.instructions
        assert "edit_working" in mcp.client.instructions
        assert "tick_buffer" in mcp.client.instructions
        hints = {tool.name: tool.annotations for tool in mcp.ask("list_tools").tools}
        assert hints["read_working_memory"].read_only_hint is True
        writing = {name for name, hint in hints.items() if not hint.read_only_hint}
        only_adding = {name for name in writing if not hints[name].destructive_hint}
        assert only_adding == {"rehearse_item", "consolidate_item"}
        with pytest.raises(MCPError, match="Did you mean `read_working_memory`") as refusal:
            mcp({"name": "read_memory"})
        assert refusal.value.code == -32602
        assert mcp.ask("list_resource_templates").resource_templates == []
        whole, cut = (
            mcp.ask("read_resource", each.uri).contents[0].text
            for each in mcp.ask("list_resources").resources
        )
        assert whole == bullets(60)
        assert "[Memory truncated" in cut
        assert mcp.ask("get_prompt", mcp.ask("list_prompts").prompts[0].name).messages[0].content.text == cut
        with pytest.raises(MCPError, match="no resource"):
            mcp.ask("read_resource", "memory://other")


@pytest.mark.slow
def test_over_http_each_client_gets_the_tools_and_the_instructions_that_it_asks_for(root, serve):
    make_agent(root)
    url = f"{serve().url}/mcp"
    token = doors.new_token()
    with doors.mcp_http(f"{url}?tools=memory", token) as few, doors.mcp_http(url, token) as every:
        assert len(few.ask("list_tools").tools) == 3
        assert len(every.ask("list_tools").tools) == 15
        assert "buffer" not in few.client.instructions
        assert "store_item" in every.client.instructions
        assert output(few, "read_working_memory")["content"] == "- base\n"
        with pytest.raises(MCPError, match="no tool"):
            few({"name": "store_item", "input": {"content": "brewing"}})
    refusal = httpx2.post(f"{url}?tools=some", headers={"Authorization": f"Bearer {token}"})
    assert refusal.status_code == 400
    assert "Use memory, buffer or all" in refusal.text


@pytest.mark.slow
def test_two_stdio_clients_on_one_agent_each_have_their_own_base(root):
    path = make_agent(root)
    with doors.mcp_stdio() as first, doors.mcp_stdio("--tools", "memory") as second:
        output(first, "read_working_memory")
        output(second, "read_working_memory")
        output(first, "update_working_memory", content="- base\n- apples\n")
        output(first, "read_working_memory")
        output(second, "update_working_memory", content="- base\n- pears\n")
        assert len(second.ask("list_tools").tools) == 3
        with pytest.raises(MCPError, match="no tool"):
            second({"name": "tick_buffer"})
    assert path.read_text() == "- base\n- apples\n- pears\n"
    assert run_json("history", "ada")[0]["author"] == "ada"


def test_the_prompt_command_counts_as_shown_only_with_a_session(root):
    make_agent(root, text=bullets(60))
    update = {"name": "update_working_memory", "input": {"content": "- new\n"}}
    run("prompt", "ada", "--session", "s1")
    assert doors.command(update, "s1")["output"]["status"] == "merged"
    run("prompt", "ada")
    assert doors.command(update)["error"]["code"] == "conflict"


def test_http_checks_token_origin_and_rights(root, serve):
    make_agent(root)
    url = f"{serve().url}/mcp"
    token = doors.new_token("--read-only")
    assert httpx2.post(url, json={}).status_code == 401
    foreign = {"Authorization": f"Bearer {token}", "Origin": "https://elsewhere.invalid"}
    assert httpx2.post(url, json={}, headers=foreign).status_code == 403
    with doors.mcp_http(url, token) as mcp:
        offered = mcp.ask("list_tools").tools
        assert "read_working_memory" in [tool.name for tool in offered]
        for tool in offered:
            assert tool.annotations.read_only_hint, tool.name
        assert mcp({"name": "clear_buffer"})["error"]["code"] == "forbidden"


def test_a_personal_token_names_its_agent_and_reaches_only_what_its_holder_may(root, serve):
    make_agent(root)
    make_agent(root, "bob")
    set_up = """
from memory.services.accounts import access_tokens
from tests.support import open_agent, teammate
print(access_tokens.create_personal(teammate(agent=open_agent("ada").record)))
"""
    url = f"{serve().url}/mcp"
    token = run("shell", "--no-imports", "-c", set_up).stdout.strip()
    with doors.mcp_http(f"{url}?agent=ada", token) as own, doors.mcp_http(f"{url}?agent=bob", token) as other:
        output(own, "edit_working_memory", append="- mine")
        assert other({"name": "read_working_memory"})["error"]["code"] == "not_found"
    assert run_json("history", "ada")[0]["author"] == "mate"


HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}


def test_stdio_carries_a_memory_that_is_far_larger_than_a_pipe(root):
    make_agent(root, text="")
    text = "語" * 300_000 + "\n"
    with doors.mcp_stdio() as client:
        output(client, "update_working_memory", content=text)
        assert output(client, "read_working_memory")["content"] == text


def test_of_two_blind_updates_that_are_sent_together_neither_removes_a_line(root):
    path = make_agent(root)
    updates = [{"name": "update_working_memory", "arguments": {"content": f"- {each}\n"}} for each in "ab"]
    for_a_user = {"name": "edit_working_memory", "arguments": {"append": "- hers"}, "user": "ann"}
    calls = [
        json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params})
        for number, params in enumerate([*updates, for_a_user], 2)
    ]
    with subprocess.Popen([*COMMAND, "mcp", "ada"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(f"{json.dumps(HELLO)}\n".encode())
        server.stdin.flush()
        server.stdout.readline()
        with files.locked(path):  # the first cannot be answered until the last has been refused
            server.stdin.write("".join(f"{call}\n" for call in calls).encode())
            server.stdin.flush()
            assert "“user”" in json.loads(server.stdout.readline())["error"]["message"]
        answers = [json.loads(server.stdout.readline())["result"]["structuredContent"] for _ in updates]
    assert [answer["error"]["code"] for answer in answers] == ["conflict", "conflict"]
    assert path.read_text() == "- base\n"


def test_stdio_also_answers_into_a_file(root, tmp_path):
    make_agent(root)
    answers = tmp_path / "answers"
    with (
        answers.open("wb") as file,
        subprocess.Popen([*COMMAND, "mcp", "ada"], stdin=subprocess.PIPE, stdout=file, text=True) as server,
    ):
        print(json.dumps(HELLO), file=server.stdin, flush=True)
        answer = json.loads(eventually(answers.read_text))
    assert answer["result"]["serverInfo"]["name"] == "wunderland-memory"
    assert server.returncode == 0


def test_bytes_that_are_not_utf8_are_refused_over_stdio(root):
    path = make_agent(root)
    params = {"name": "edit_working_memory", "arguments": {"append": "- café"}}
    call = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params}
    with subprocess.Popen([*COMMAND, "mcp", "ada"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        for message in (HELLO, call):
            server.stdin.write(json.dumps(message, ensure_ascii=False).encode("latin-1") + b"\n")
            server.stdin.flush()
            answer = json.loads(server.stdout.readline())
    assert answer["id"] == 2
    assert answer["error"]["message"] == "Invalid request"
    assert path.read_text() == "- base\n"
