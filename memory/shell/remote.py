"""Running one of the agent's commands through the server in WUNDERLAND_URL."""

import http.client
import json
import os
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any
from urllib.parse import quote

from memory.core import server_address
from memory.core.errors import InvalidInput
from memory.core.server_answers import PATIENCE_SECONDS, ServerAnswer, ask_patiently
from memory.shell.arguments import refuse_repeats
from memory.shell.commands import COMMANDS, AgentCommand

HOOK_SECONDS = 3  # the user waits for a hook before each turn
_OTHER_SECONDS = 45
_PROXY_VARIABLES = {"all_proxy", "http_proxy", "https_proxy"}

_Post = Callable[[str, bytes], ServerAnswer]  # takes a path and a body


def main(name: str, arguments: list[str], url: str, token: str) -> None:
    command = COMMANDS[name]
    parser = ArgumentParser(prog=f"wunderland-memory {name}", description=command.help, allow_abbrev=False)
    command.prepare(parser)
    options = parser.parse_args(arguments)
    refuse_repeats(arguments, vars(options))
    command.start(options, partial(_ask, url, _poster(url, token, command), options.agent))


def _ask(url: str, post: _Post, agent_id: str, command: str, **given: Any) -> dict[str, Any]:
    path = f"agents/{quote(os.fsencode(agent_id), safe='')}/command"
    ask = partial(post, path, json.dumps({"command": command, **given}).encode())
    # Only `read` is retried. The other commands may change something, or run in a hook while the user waits.
    answer = ask_patiently(ask, PATIENCE_SECONDS) if command == "read" else ask()
    match answer.fields:
        case {"success": True, "output": dict(output)}:
            return output
    raise answer.error or server_address.foreign_answer(url, answer.status)


def _poster(url: str, token: str, command: AgentCommand) -> _Post:
    """httpx2 takes longer to import than all else that a hook does, so it is used only where it is needed."""
    timeout = HOOK_SECONDS if command.runs_in_hooks else _OTHER_SECONDS
    is_local = server_address.parsed(url).hostname in server_address.LOOPBACK
    has_proxy = any(value and name.lower() in _PROXY_VARIABLES for name, value in os.environ.items())
    if not command.stays_running and (is_local or not has_proxy):
        return partial(_post_once, url, server_address.headers(token), timeout)

    from memory.library.http import KeptConnection

    return partial(KeptConnection(url, token, timeout).request, query={})


def _post_once(url: str, headers: dict[str, str], timeout: float, path: str, body: bytes) -> ServerAnswer:
    address = server_address.parsed(url)
    host = address.netloc.rpartition("@")[2]
    try:
        if address.scheme == "https":
            connection: http.client.HTTPConnection = _secure_connection(host, timeout)
        else:
            connection = http.client.HTTPConnection(host, timeout=timeout)
        with closing(connection):
            connection.request("POST", f"{address.path}/api/v1/{path}", body, headers)
            response = connection.getresponse()
            return ServerAnswer(response.status, response.read(), response.getheader("Retry-After", ""))
    except (OSError, UnicodeError, http.client.HTTPException) as error:
        raise server_address.no_answer(url, error) from error


def _secure_connection(host: str, timeout: float) -> http.client.HTTPSConnection:
    """Trusts the same certificates as httpx2: those that the environment names, or else the system's."""
    import ssl

    import truststore

    file = os.environ.get("SSL_CERT_FILE") or None
    folder = os.environ.get("SSL_CERT_DIR") or None
    if not (file or folder):
        context: ssl.SSLContext = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        try:
            context = ssl.create_default_context(cafile=file, capath=folder)
        except OSError as error:
            raise InvalidInput(f"SSL_CERT_FILE cannot be used: {error}. Correct or unset it.") from error
    return http.client.HTTPSConnection(host, timeout=timeout, context=context)
