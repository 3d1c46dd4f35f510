"""An agent reached through a server's HTTP API."""

import json
from copy import copy
from typing import Self
from urllib.parse import quote

import httpx2

from memory.core import server_address
from memory.core.errors import InvalidInput, NotFound, RateLimited, failure, from_code
from memory.core.prompt.assembly import AgentPrompt, CarriedMemory, PersistentMemory, checked_budget
from memory.core.store.user_folders import checked_user
from memory.core.text import printable
from memory.core.tools.workspace import Result
from memory.library.http import KeptConnection

_CORRECTABLE = (400, 403, 413, 503)  # a model can correct or repeat a call that got one of these


class ApiClient:
    def __init__(self, url: str, token: str, session: str, timeout: float, user: str | None = None) -> None:
        self._user = {} if user is None else {"user": checked_user(user)}
        self._connection = KeptConnection(url, token, timeout)
        self._session = printable(session)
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
        return self._request(f"{self._agent_path}/tools", body, also_answers=_CORRECTABLE)

    def prompt(self, budget: int | None, message: str) -> AgentPrompt:
        if message:  # not in the address, which proxies log
            return self._prompt_for("prompt", message, budget)
        query = {} if budget is None else {"budget": checked_budget(budget)}
        return _prompt_in(self._request(f"{self._agent_path}/prompt", query=query))

    def turn(self, message: str, budget: int | None) -> AgentPrompt:
        return self._prompt_for("turn", message, budget)

    def for_user(self, user: str) -> Self:
        bound = copy(self)
        bound._user = {"user": user}
        return bound

    def close(self) -> None:
        self._connection.close()

    def _prompt_for(self, route: str, message: str, budget: int | None) -> AgentPrompt:
        body = {"message": message, "budget": None if budget is None else checked_budget(budget)}
        return _prompt_in(self._request(f"{self._agent_path}/{route}", json.dumps(body).encode()))

    def _request(
        self,
        path: str,
        body: bytes | None = None,
        query: dict[str, int] | None = None,
        also_answers: tuple[int, ...] = (),
    ) -> Result:
        response = self._connection.request(
            path, body, {"session": self._session, **self._user, **(query or {})}
        )
        found = self._our_answer(response)
        if response.status_code in (200, *also_answers):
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
            raise server_address.foreign_answer(self._connection.url, response.status_code)
        return found


def _prompt_in(found: Result) -> AgentPrompt:
    memory = found["persistent"]
    persistent = PersistentMemory(
        memory["text"], memory["tokens"], memory["limit"], memory["truncated"], tuple(memory["dropped_lines"])
    )
    carried = tuple(
        CarriedMemory(each["name"], each["tokens"], each["truncated"], tuple(each["dropped_lines"]))
        for each in found.get("memories", ())  # an older server has none
    )
    return AgentPrompt(found["text"], found["counter"], found["runtime_section"], persistent, carried)
