"""The server, as `sync` talks to it."""

import ipaddress
from typing import Any

import httpx2

from memory.core.errors import InvalidInput, Unavailable, from_code
from memory.core.messages import quoted
from memory.core.text import printable

_TIMEOUT = httpx2.Timeout(75, connect=5)  # longer than the server lets a machine wait


class Disconnected(Unavailable):
    """The server did not answer, so there is no use in going on with another agent."""


class SyncServer:
    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/")
        if not (token.isascii() and token.isprintable()):
            raise InvalidInput("The token has characters that no token has. Copy it again.")
        is_local = _is_loopback(_checked(url))
        self._client = httpx2.Client(
            base_url=f"{self.url}/api/v1/",
            headers={"Authorization": f"Bearer {token}"},
            timeout=_TIMEOUT,
            trust_env=not is_local,  # a proxy cannot reach our loopback
        )

    def close(self) -> None:
        self._client.close()

    def state(self) -> Any:
        return self._request("GET", "sync", "agents")

    def wait(self, revision: int) -> int:
        """The machine's revision, once it has changed or some time has passed."""
        return int(self._request("GET", "sync/wait", "revision", params={"revision": revision})["revision"])

    def link(self, agent: str, profile: dict[str, Any], joining: str) -> None:
        self._request(
            "POST", "sync/link", "id", json={"agent": agent, "profile": profile, "joining": joining}
        )

    def exchange(self, agent: str, **offer: str | None) -> Any:
        return self._request("POST", "sync/exchange", "mark", json={"agent": agent, **offer})

    def arrived(self, agent: str, marks: dict[str, str]) -> None:
        self._request("POST", "sync/arrived", "", json={"agent": agent, "marks": marks})

    def _request(self, method: str, path: str, expected_key: str, **options: Any) -> Any:
        try:
            response = self._client.request(method, path, **options)
        except httpx2.HTTPError as error:
            raise Disconnected(
                f"{self.url} did not answer: {error}. Check the address, and that it is running."
            ) from error
        try:
            answer = response.json()
        except ValueError:
            answer = None
        match response.status_code, answer:
            case 200, dict() if not expected_key or expected_key in answer:
                return answer
            case _, {"error": {"code": str(code), "message": str(message)}}:
                raise from_code(code, printable(message))
        raise Disconnected(
            f"{self.url} answered {response.status_code}, but not as Wunderland Memory. Check the address."
        )


def _checked(url: str) -> httpx2.URL:
    try:
        address = httpx2.URL(url)
    except (httpx2.InvalidURL, ValueError):
        address = httpx2.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InvalidInput(
            f"{quoted(url)} is not a server's address. Use one like https://memory.example.com."
        )
    if address.scheme == "http" and not _is_loopback(address):
        raise InvalidInput(
            f"{quoted(url)} is plain HTTP, which shows the token and the memories to others. Use https."
        )
    return address


def _is_loopback(address: httpx2.URL) -> bool:
    try:
        return ipaddress.ip_address(address.host).is_loopback
    except ValueError:
        return address.host == "localhost"
