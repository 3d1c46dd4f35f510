"""The real Claude Code and Codex, with the Connect tab's set-up pasted into a terminal and their files."""

import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.runtimes import write
from tests.snippets import connect_tab
from tests.support import COMMAND, bullets, make_agent, select

MODEL = Path(__file__).with_name("scripted_model.py")
PATH = f"{sysconfig.get_path('scripts')}:/usr/bin:/bin"
SERVER_VARIABLES = ("WUNDERLAND_", "TIKTOKEN_")
CODEX_SETTINGS = [
    'model="scripted"',
    'model_provider="scripted"',
    'model_providers.scripted={name="scripted", base_url="{model}/v1"}',
    "check_for_update_on_startup=false",
    "analytics.enabled=false",
]


@pytest.fixture
def talk(isolated, home):
    """Run a client in a project, and return the requests that its model got."""

    def run(*command, stdin=""):
        (home / "project").mkdir(exist_ok=True)
        done = subprocess.run(
            [*isolated, sys.executable, MODEL, *command],
            cwd=home / "project",
            env={"HOME": str(home), "PATH": PATH, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def paste(isolated, home):
    """Run commands in the project's terminal, where the client's program is installed."""

    def run(program, *commands):
        (home / "project").mkdir(exist_ok=True)
        subprocess.run(
            [*isolated, "sh", "-ec", "\n".join(commands)],
            cwd=home / "project",
            env={"HOME": str(home), "PATH": f"{program.parent}:{PATH}"},
            check=True,
            timeout=120,
        )

    return run


@pytest.fixture
def claude_code(installed, home, serve, talk, paste):
    """Open a window, and type messages into it."""
    [program] = installed.glob("node_modules/@anthropic-ai/claude-code-*/claude")

    def run(*messages, machine="this", buffer="", options=()):
        if not (home / "project/.claude").exists():
            with connect_tab(serve()) as choose:
                snippets = choose("claude-code", machine=machine, buffer=buffer)
            paste(program, snippets.get("token", ""), snippets["mcp"])
            write(home / "project", {".claude/settings.local.json": snippets["settings"]})
        lines = [
            json.dumps({"type": "user", "message": {"role": "user", "content": each}}) for each in messages
        ]
        streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        return talk(program, "--print", *options, *streams, stdin="\n".join(lines) + "\n")

    return run


def test_a_claude_code_window_keeps_its_session_through_clear(root, data, claude_code):
    path = make_agent(root, text=bullets(600), config={"memory": {"retrievalBudgetTokens": 1_000_000}})
    requests = claude_code(
        'call store_item {"content": "before the clear"}',
        "/clear",
        'call store_item {"content": "after the clear"}',
        "/clear",
        'call edit_working_memory {"append": "- Likes tea"}',
        buffer="on",
    )
    for request in requests:
        assert "fact number 200 " in json.dumps(request)  # far beyond the preview of an overlong output
    assert "- before the clear" in json.dumps(requests[-1])
    assert "- after the clear" in json.dumps(requests[-1])
    assert path.read_text().endswith("- Likes tea\n")
    [(items,)] = select(data, "SELECT items FROM memory_livebuffer")
    assert [item["age"] for item in json.loads(items)] == [2, 1]

    [other_window] = claude_code("Hello")
    assert "fact number 200 " in json.dumps(other_window)
    assert "the clear" not in json.dumps(other_window)


def test_claude_code_gets_the_memory_and_three_tools_by_default(root, claude_code):
    path = make_agent(root)
    requests = claude_code('call edit_working_memory {"append": "- Likes tea"}')
    assert "## Persistent Memory" in json.dumps(requests[0])
    assert "store_item" not in json.dumps(requests)
    assert path.read_text() == "- base\n- Likes tea\n"


def test_claude_code_goes_on_when_the_server_cannot_be_reached(root, claude_code):
    make_agent(root)
    [request] = claude_code("Hello there", machine="another")  # the server is outside its network namespace
    assert "Hello there" in json.dumps(request)
    assert "Persistent Memory" not in json.dumps(request)


def test_the_commands_of_claude_codes_model_do_not_get_the_token(root, home, claude_code):
    make_agent(root)
    requests = claude_code(
        'call Bash {"command": "env"}',
        'call Bash {"command": "cat ~/.config/wunderland-memory/*"}',
        machine="another",
        options=["--allowedTools", "Bash"],
    )
    [file] = (home / ".config/wunderland-memory").iterdir()
    assert "WUNDERLAND_TOKEN_FILE=" in json.dumps(requests)
    assert file.read_text().strip() not in json.dumps(requests)


def test_codex_saves_and_ticks_without_asking(root, home, installed, serve, data, talk, paste):
    path = make_agent(root)
    with connect_tab(serve()) as choose:
        snippets = choose("codex", buffer="on")
    [program] = installed.glob("node_modules/@openai/codex-*/vendor/*/bin/codex")
    paste(program, snippets["mcp"])
    config = home / ".codex/config.toml"
    section = "[mcp_servers.wunderland-memory]\n"
    config.write_text(config.read_text().replace(section, f"{section}{snippets['config']}\n"))
    orders = [
        "call read_working_memory {}",
        'call update_working_memory {"content": "- rewritten"}',
        'call edit_working_memory {"append": "- Likes tea"}',
        'call store_item {"content": "brewing"}',
        "call tick_buffer {}",
    ]
    options = [word for setting in CODEX_SETTINGS for word in ("--config", setting)]
    talk(program, "exec", "--skip-git-repo-check", *options, "\n".join(orders))
    assert path.read_text().splitlines() == ["- rewritten", "- Likes tea"]
    [(items,)] = select(data, "SELECT items FROM memory_livebuffer")
    assert [item["age"] for item in json.loads(items)] == [1]


def test_codex_on_another_machine_saves_over_http(root, home, installed, serve, talk):
    path = make_agent(root)
    server = serve()
    with connect_tab(server) as choose:
        config = choose("codex", machine="another")["config"]
    write(home, {".codex/config.toml": config})
    server.stop()

    # Codex can reach only a server inside its network namespace, so the same one is started again there.
    ours = [f"{name}={value}" for name, value in os.environ.items() if name.startswith(SERVER_VARIABLES)]
    port = server.url.rpartition(":")[2]
    serving = shlex.join(["env", *ours, *COMMAND, "serve", "--no-browser", "--port", port])
    # A server's first MCP request loads the SDK, which takes longer than Codex waits.
    token = re.search(r"wm_\w+", config)[0]
    warming = f"curl -s -H 'Authorization: Bearer {token}' -d '' {server.url}/mcp"
    script = f'mkfifo ready; {serving} >ready & read link <ready; {warming}; "$@"; kill $!; wait'
    [program] = installed.glob("node_modules/@openai/codex-*/vendor/*/bin/codex")
    options = [word for setting in CODEX_SETTINGS for word in ("--config", setting)]
    order = 'call edit_working_memory {"append": "- Likes tea"}'
    requests = talk("sh", "-c", script, "sh", program, "exec", "--skip-git-repo-check", *options, order)
    assert path.read_text() == "- base\n- Likes tea\n"
    assert "store_item" not in json.dumps(requests)
