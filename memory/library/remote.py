"""An agent reached through a server's HTTP API."""

import json
from urllib.parse import quote

import httpx2

from memory.core.errors import InvalidInput, NotFound, RateLimited, Unavailable, failure, from_code
from memory.core.messages import quoted
from memory.core.prompt.assembly import AgentPrompt, CarriedMemory, PersistentMemory, checked_budget
from memory.core.text import printable
from memory.core.tools.workspace import Result

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_CORRECTABLE = (400, 403, 413)  # a model can correct a call that got one of these


class ApiClient:
    def __init__(self, url: str, token: str, session: str, timeout: float) -> None:
        self._url = url.rstrip("/")
        self._session = printable(session)
        self._client = _client(_host_of(url), _authorization(token), timeout)
        agents = self._request("agents")["items"]
        if len(agents) != 1:
            raise NotFound("The token must reach exactly one agent. Make one on that agent's Connect page.")
        self.agent_id: str = agents[0]["id"]
        self._agent_path = f"agents/{quote(self.agent_id, safe='')}"

    def call_tool(self, call: object) -> Result:
        try:
            body = json.dumps(call).encode()
        except (TypeError, ValueError) as error:
            return failure(InvalidInput(f"The call is not JSON: {error}."))
        return self._request(f"{self._agent_path}/tools", body)

    def prompt(self, budget: int | None) -> AgentPrompt:
        query = {} if budget is None else {"budget": checked_budget(budget)}
        found = self._request(f"{self._agent_path}/prompt", None, **query)
        memory = found["persistent"]
        persistent = PersistentMemory(
            memory["text"],
            memory["tokens"],
            memory["limit"],
            memory["truncated"],
            tuple(memory["dropped_lines"]),
        )
        carried = tuple(
            CarriedMemory(each["name"], each["tokens"], each["truncated"], tuple(each["dropped_lines"]))
            for each in found.get("memories", ())  # an older server has none
        )
        return AgentPrompt(found["text"], found["counter"], found["runtime_section"], persistent, carried)

    def _request(self, path: str, body: bytes | None = None, **query: int) -> Result:
        try:
            response = self._client.request(
                "POST" if body else "GET",
                f"{self._url}/api/v1/{path}",
                params={"session": self._session, **query},
                content=body,
            )
        except httpx2.HTTPError as error:
            raise Unavailable(
                f"{self._url} did not answer: {error}. "
                "Check the address, and that `wunderland-memory serve` is running."
            ) from error
        found = self._our_answer(response)
        if response.status_code == 200 or (body and response.status_code in _CORRECTABLE):
            return found
        if response.status_code == RateLimited.status:
            raise RateLimited(found["error"]["message"], int(response.headers.get("Retry-After", 0)))
        raise from_code(found["error"]["code"], found["error"]["message"])

    def _our_answer(self, response: httpx2.Response) -> Result:
        try:
            found = response.json()
        except ValueError:
            found = None
        if not isinstance(found, dict) or not found.keys() & {"success", "items", "persistent"}:
            raise Unavailable(
                f"{self._url} answered {response.status_code}, but not as Wunderland Memory. "
                "Check the address."
            )
        return found


def _client(host: str, authorization: str, timeout: float) -> httpx2.Client:
    limits = httpx2.Limits(max_keepalive_connections=0)  # an Agent has no close(), so keep none open
    try:
        return httpx2.Client(
            headers={"Authorization": authorization, "Content-Type": "application/json"},
            timeout=timeout,
            follow_redirects=False,
            limits=limits,
            # A proxy cannot reach our loopback. With a transport of its own, the client uses none.
            transport=httpx2.HTTPTransport(limits=limits) if host in _LOOPBACK else None,
        )
    except (OSError, ValueError) as error:
        raise Unavailable(
            f"A proxy or certificate setting cannot be used: {error}. "
            "Correct or unset ALL_PROXY, HTTPS_PROXY, HTTP_PROXY or SSL_CERT_FILE."
        ) from error


def _host_of(url: str) -> str:
    try:
        address = httpx2.URL(url)
    except (httpx2.InvalidURL, ValueError):
        address = httpx2.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InvalidInput(f"{quoted(url)} is not a server's address. Use one like http://127.0.0.1:8000.")
    return address.host


def _authorization(token: str) -> str:
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise InvalidInput("The token has characters that no token has. Copy it again.")
    return f"Bearer {token}".strip()
