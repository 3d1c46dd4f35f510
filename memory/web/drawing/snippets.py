"""Set-up that can be pasted as it is, with absolute paths."""

import json
import os
import shlex
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from memory.core.environment import environment

PLACEHOLDER = "YOUR_TOKEN"

_PASSED_ON = ("WUNDERLAND_TOKEN_BUDGET", "WUNDERLAND_ENCODING")


@dataclass(frozen=True)
class Snippet:
    name: str
    title: str
    about: str
    code: str


def snippets(agent_id: str, url: str, secret: str) -> list[Snippet]:
    token = secret or PLACEHOLDER
    variables = _variables()
    installed = shutil.which("wunderland-memory", path=sysconfig.get_path("scripts"))
    program = installed or str(Path(sys.argv[0]).resolve())
    agent = ["--", agent_id] if agent_id.startswith("-") else [agent_id]
    stdio = {"command": program, "args": ["mcp", *agent], "env": variables}
    remote = {"type": "http", "url": f"{url}/mcp", "headers": {"Authorization": f"Bearer {token}"}}
    in_shell = ["env", *(f"{name}={value}" for name, value in variables.items()), program]
    hook = {"type": "command", "command": shlex.join([*in_shell, "prompt", "--session", "default", *agent])}
    curl = [
        f"curl {shlex.quote(f'{url}/api/v1/agents/' + quote(agent_id, safe='') + '/tools')}",
        f"-H 'Authorization: Bearer {token}'",
        """-H 'Content-Type: application/json' -d '{"name": "read_working_memory"}'""",
    ]
    python = [
        "from memory import Agent\n",
        f"agent = Agent.connect({json.dumps(url)}, {json.dumps(token)})",
        "print(agent.build_prompt().text)",
        'agent.buffer.store_item("meeting at 3pm", priority="high")',
    ]
    return [
        Snippet(
            "stdio",
            "An MCP client on this machine",
            "For the client's MCP settings. It needs no token and no running server.",
            _json({"mcpServers": {"memory": stdio}}),
        ),
        Snippet(
            "hook",
            "Memory at the start of each conversation",
            "A start-up hook, as Claude Code's settings.json takes it. Any client can run the command.",
            _json({"hooks": {"SessionStart": [{"hooks": [hook]}]}}),
        ),
        Snippet(
            "http",
            "An MCP client elsewhere",
            "Streamable HTTP. Add ?session=NAME for a buffer of its own.",
            _json({"mcpServers": {"memory": remote}}),
        ),
        Snippet("curl", "curl", "Any tool, over plain HTTP.", " \\\n  ".join(curl)),
        Snippet("python", "Python", "The library, through this server.", "\n".join(python)),
    ]


def _variables() -> dict[str, str]:
    """What another process needs to see the same agents and the same database as this one."""
    settings = environment()
    return {
        "WUNDERLAND_AGENTS_DIR": os.pathsep.join(map(str, settings.roots)),
        "WUNDERLAND_DATA_DIR": str(settings.data_dir),
        **(
            {"TIKTOKEN_CACHE_DIR": str(settings.vocabulary_dir)}
            if os.environ.get("TIKTOKEN_CACHE_DIR")
            else {}
        ),
        **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
        # The real URL holds a password, so the page shows a placeholder.
        **({"DATABASE_URL": "THE_SERVERS_DATABASE_URL"} if os.environ.get("DATABASE_URL") else {}),
    }


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
