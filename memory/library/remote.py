"""An agent reached through a server's HTTP API."""

import json
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

from memory.core.errors import InvalidInput, NotFound, RateLimited, Unavailable, from_code
from memory.core.messages import quoted
from memory.core.prompt.assembly import AgentPrompt, PersistentMemory, checked_budget
from memory.core.text import printable
from memory.core.tools.workspace import Result


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would take the token to whichever host it names."""

    def redirect_request(self, *_: object) -> None:
        return None


class Connection:
    def __init__(self, url: str, token: str, session: str, timeout: float) -> None:
        try:
            address = urlsplit(url)
        except ValueError:
            address = urlsplit("")
        if address.scheme not in ("http", "https") or not address.hostname:
            raise InvalidInput(
                f"{quoted(url)} is not a server's address. Use one like http://127.0.0.1:8000."
            )
        if not (token.strip().isascii() and token.strip().isprintable()):
            raise InvalidInput("The token has characters that no token has. Copy it again.")
        is_loopback = address.hostname in ("127.0.0.1", "localhost", "::1")
        self._opener = build_opener(_NoRedirects, ProxyHandler({} if is_loopback else None))
        self._url, self._token = url.rstrip("/"), token.strip()
        self._session, self._timeout = session, timeout
        agents = self._request("agents")["items"]
        if len(agents) != 1:
            raise NotFound("The token must reach exactly one agent. Make one on that agent's Connect page.")
        self.agent_id: str = agents[0]["id"]
        self._agent_path = f"agents/{quote(self.agent_id, safe='')}"

    def call_tool(self, call: object) -> Result:
        try:
            body = json.dumps(call).encode()
        except (TypeError, ValueError) as error:
            return {"success": False, "error": InvalidInput(f"The call is not JSON: {error}.").describe()}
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
        return AgentPrompt(found["text"], found["counter"], found["runtime_section"], persistent)

    def _request(self, path: str, body: bytes | None = None, **query: object) -> Result:
        url = f"{self._url}/api/v1/{path}?{urlencode({'session': printable(self._session), **query})}"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            try:
                response = self._opener.open(Request(url, body, headers), timeout=self._timeout)
            except HTTPError as refusal:
                response = refusal
            with response:
                found = _json_object(response.read())
        except (OSError, HTTPException) as error:
            raise Unavailable(
                f"{self._url} did not answer: {getattr(error, 'reason', error)}. "
                "Check the address, and that `wunderland-memory serve` is running."
            ) from error
        if not found.keys() & {"success", "items", "persistent"}:
            raise Unavailable(
                f"{self._url} answered {response.status}, but not as Wunderland Memory. Check the address."
            )
        # A model can correct a refused call, so that is an answer. Nothing it does can mend the rest.
        if response.status == 200 or (body and response.status in (400, 403, 413)):
            return found
        if response.status == 429:
            raise RateLimited(found["error"]["message"], int(response.headers.get("Retry-After", 0)))
        raise from_code(found["error"]["code"], found["error"]["message"])


def _json_object(data: bytes) -> dict[str, Any]:
    try:
        found = json.loads(data)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
