"""The HTTP client with which `sync` talks to the server."""

import json
from functools import partial
from typing import Any

import httpx2

from memory.core import server_address
from memory.core.errors import Forbidden, InvalidInput, Unavailable
from memory.core.messages import quoted
from memory.core.server_answers import PATIENCE_SECONDS, ask_patiently
from memory.core.store import mirrors
from memory.library.http import KeptConnection
from memory.sync import computer

_TIMEOUT = httpx2.Timeout(75, connect=5)  # longer than the server's long poll


class Disconnected(Unavailable):
    """The server did not answer, so the round ends without trying the other agents."""


class SyncServer:
    def __init__(self, url: str, token: str) -> None:
        address = server_address.parsed(url)
        if address.scheme == "http" and address.hostname not in server_address.LOOPBACK:
            raise InvalidInput(
                f"{quoted(url)} is plain HTTP, so others on the network could read the token and the "
                "memories. Use https."
            )
        self._connection = KeptConnection(url, token, _TIMEOUT)
        self.url = self._connection.url

    def close(self) -> None:
        self._connection.close()

    def state(self) -> Any:
        state = self._request("sync", "agents", protocol=mirrors.PROTOCOL, **computer.identity())
        if "protocol" not in state:  # the server predates protocols. A newer one refuses a mismatch itself
            raise Forbidden(mirrors.UPGRADE_SERVER)
        return state

    def wait(self, revision: int) -> int:
        """Wait until the machine's revision changes or the long poll ends, and return the revision."""
        return int(self._request("sync/wait", "revision", revision=revision)["revision"])

    def link(self, agent: str, profile: dict[str, Any], joining: str) -> None:
        self._request("sync/link", "id", {"agent": agent, "profile": profile, "joining": joining})

    def exchange(self, agent: str, **offer: object) -> Any:
        return self._request("sync/exchange", "mark", {"agent": agent, **offer})

    def arrived(self, agent: str, marks: dict[str, str], problems: dict[str, str]) -> None:
        self._request("sync/arrived", "", {"agent": agent, "marks": marks, "problems": problems})

    def checkout_gone(self, agent: str) -> None:
        self._request("sync/gone", "", {"agent": agent})

    def _request(self, path: str, expected_key: str, body: object = None, **query: str | int) -> Any:
        """Send a request, with retries. Every request is idempotent, since an answer may be lost."""
        ask = partial(self._connection.request, path, json.dumps(body).encode() if body else None, query)
        try:
            answer = ask_patiently(ask, PATIENCE_SECONDS)
        except Unavailable as error:
            raise Disconnected(str(error)) from error
        if answer.status == 200 and answer.is_object and (not expected_key or expected_key in answer.fields):
            return answer.fields
        raise answer.error or Disconnected(str(server_address.foreign_answer(self.url, answer.status)))
