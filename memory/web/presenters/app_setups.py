"""The set-ups for applications that speak MCP, such as Claude Code."""

import json
from typing import Any

from memory.client_packages.command import command_wheel
from memory.web.presenters import install_info
from memory.web.presenters.snippets import Snippet, Target, download_url

_SERVER = install_info.NAME  # our name among a client's MCP servers, since `memory` is often taken
_TOKENS = f"~/.config/{install_info.NAME}"
_HOOK_SECONDS = 15


def claude_code(target: Target) -> list[Snippet]:
    steps = _install_command(target)
    permissions = {"allow": [f"mcp__{_SERVER}"]}
    if target.direct:
        variables = install_info.variables()
    else:
        # Every command that the model runs gets `env`, so the token goes in a file that it may not read.
        file = f"{_TOKENS}/{target.token_name}"
        variables = {"WUNDERLAND_URL": target.url, "WUNDERLAND_TOKEN_FILE": file}
        permissions["deny"] = [f"Read({_TOKENS}/**)"]
        token = target.quoted(target.token)
        if target.windows:  # there, only the owner can read a file in the home folder
            code = f"New-Item -Force -ItemType File -Path {file} -Value {token}"
        else:
            code = f"(umask 077; mkdir -p {_TOKENS}; echo {token} > {file})"
        steps.append(Snippet("token", "Save the token", "In a terminal. Only you can read the file.", code))

    server = _command(target, "mcp", "--tools", target.tools, "--with-hooks")
    add = target.command_line("claude", "mcp", "add", _SERVER, "--", server["command"], *server["args"])
    about = f"In your project's folder. To change them later, first run: claude mcp remove {_SERVER}"
    steps.append(Snippet("mcp", "Add the tools", about, add))

    # With `args`, a hook runs with no shell, so nothing needs quoting on any system.
    hooks = _json([{"hooks": [{"type": "command", **_command(target, "turn"), "timeout": _HOOK_SECONDS}]}])
    settings = f"""\
{{"env": {_json(variables)}, "permissions": {_json(permissions)},
 "hooks": {{"SessionStart": {hooks},
           "UserPromptSubmit": {hooks}}}}}"""
    about = (
        "Merge this into your project's .claude/settings.local.json, and keep that out of version control. "
        "Then restart Claude Code."
    )
    return [*steps, Snippet("settings", "Add the hooks", about, settings)]


def codex(target: Target) -> list[Snippet]:
    section = f"[mcp_servers.{_SERVER}]"
    approval = 'default_tools_approval_mode = "approve"'
    if not _needs_no_server(target):  # not `required`, so that Codex does not depend on the server being up
        code = f"""\
{section}
url = {_json(_mcp_url(target, "codex"))}
http_headers = {{ Authorization = "Bearer {target.token}" }}
{approval}"""
        about = "In .codex/config.toml in your home folder. The last line lets Codex save without asking."
        return [Snippet("config", "Add the tools", about, code)]

    server = _stdio_server(target, "codex")
    variables = [word for name, value in server["env"].items() for word in ("--env", f"{name}={value}")]
    add = target.command_line(
        "codex", "mcp", "add", _SERVER, *variables, "--", server["command"], *server["args"]
    )
    about = (
        f"In .codex/config.toml in your home folder, directly under {section}. "
        "Codex then waits for the tools before its first turn, and saves without asking."
    )
    return [
        Snippet("mcp", "Add the tools", "In a terminal.", add),
        Snippet("config", "Let Codex use them", about, f"required = true\n{approval}"),
    ]


def vscode(target: Target) -> list[Snippet]:
    about = "In .vscode/mcp.json, or in the file that “MCP: Open User Configuration” opens."
    if _needs_no_server(target):
        code = _settings("servers", {"type": "stdio", **_stdio_server(target, "vscode")})
    else:  # that file is often committed, so VS Code asks for the token and keeps it
        asked = {
            "type": "promptString",
            "id": target.token_name,
            "description": "The token",
            "password": True,
        }
        server = _http_server(target, "vscode", f"${{input:{target.token_name}}}")
        code = f'{{"inputs": {_json([asked])},\n {_settings("servers", server).removeprefix("{")}'
        about += f" When VS Code asks for the token, give it {target.token}"
    return [Snippet("config", "Add the tools", about, code)]


def claude_desktop(target: Target) -> list[Snippet]:
    server = _stdio_server(target, "desktop")
    if not (target.program or target.windows):
        # An application does not get the PATH of a terminal.
        script = f'PATH="$HOME/.local/bin:$PATH" exec {install_info.NAME} "$@"'
        server |= {"command": "/bin/sh", "args": ["-c", script, "sh", *server["args"]]}
    about = (
        "In claude_desktop_config.json, which Settings → Developer → Edit Config opens. "
        "Then restart Claude Desktop."
    )
    code = _settings("mcpServers", server)
    return [*_install_command(target), Snippet("config", "Add the tools", about, code)]


def other(target: Target) -> list[Snippet]:
    about = "In the client's MCP settings."
    if _needs_no_server(target):
        server = {"type": "stdio", **_stdio_server(target, "mcp")}
    else:
        server = _http_server(target, "mcp", target.token)
        about += " They then hold the token, so keep them out of version control."
    return [Snippet("config", "Add the tools", about, _settings("mcpServers", server))]


def _needs_no_server(target: Target) -> bool:
    """Whether the command is installed and can use the files. If not, HTTP is simpler to set up."""
    return target.direct and target.program is not None


def _install_command(target: Target) -> list[Snippet]:
    if target.program:
        return []
    requirement = download_url(target.url, command_wheel().file_name)
    about = "In a terminal, with uv. If uv warns about your PATH, do as it says."
    if target.direct:  # through a server, it is the server that ranks by meaning
        requirement = f"{install_info.NAME}[semantic] @ {requirement}"
        about += " If onnxruntime cannot be installed there, leave out [semantic]."
    code = target.command_line("uv", "tool", "install", requirement)
    return [Snippet("install", "Install the command", about, code)]


def _command(target: Target, *arguments: str) -> dict[str, Any]:
    agent = ["--", target.agent_id] if target.agent_id.startswith("-") else [target.agent_id]
    return {"command": target.program or install_info.NAME, "args": [*arguments, *agent]}


def _stdio_server(target: Target, session: str) -> dict[str, Any]:
    if target.direct:
        variables = install_info.variables()
    else:
        variables = {"WUNDERLAND_URL": target.url, "WUNDERLAND_TOKEN": target.token}
    return {**_command(target, "mcp", "--tools", target.tools, "--session", session), "env": variables}


def _mcp_url(target: Target, session: str) -> str:
    return f"{target.url}/mcp?tools={target.tools}&session={session}"


def _http_server(target: Target, session: str, token: str) -> dict[str, Any]:
    return {"type": "http", "url": _mcp_url(target, session), "headers": {"Authorization": f"Bearer {token}"}}


def _settings(key: str, server: dict[str, Any]) -> str:
    """A settings file that lists our server under `key`, with one line for each of the server's fields."""
    fields = ",\n".join(f"  {_json(name)}: {_json(value)}" for name, value in server.items())
    return f'{{"{key}": {{"{_SERVER}": {{\n{fields}}}}}}}'


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
