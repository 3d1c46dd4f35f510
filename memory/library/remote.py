"""An agent reached through a server's HTTP API."""

import json
import logging
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Self
from urllib.parse import quote

from memory.core import server_address
from memory.core.errors import InvalidInput, NotFound, Unavailable, failure
from memory.core.names import checked_user
from memory.core.prompt.agent_prompt import AgentPrompt, CarriedMemory, PersistentMemory
from memory.core.prompt.inputs import checked_budget
from memory.core.server_answers import PATIENCE_SECONDS, ask_patiently
from memory.core.text import printable
from memory.core.tools.definition import Result
from memory.library.http import KeptConnection

_CORRECTABLE = (400, 403, 413, 503)  # a model can correct or repeat a call that got one of these

_TIMEOUT_SECONDS = 45
_OPTIONAL_TIMEOUT_SECONDS = 5
_PAUSE_IN_TIMEOUTS = 6  # how long an optional connection leaves a server alone after a timeout

logger = logging.getLogger(__name__)


@dataclass
class _TokensAgent:
    """Shared by a client and its copies, so that only one of them has to ask the server."""

    id: str = ""


class ApiClient:
    def __init__(
        self, url: str, token: str, session: str, timeout: float | None, user: str | None, optional: bool
    ) -> None:
        if timeout is None:
            timeout = _OPTIONAL_TIMEOUT_SECONDS if optional else _TIMEOUT_SECONDS
        self._user = {} if user is None else {"user": checked_user(user)}
        self._connection = KeptConnection(
            url, token, timeout, timeout * _PAUSE_IN_TIMEOUTS if optional else 0
        )
        self._patience = min(timeout, PATIENCE_SECONDS)
        self._session = printable(session)
        self._agent = _TokensAgent()
        try:
            self._agent_path()  # so that a bad token is reported at once
        except Unavailable as error:
            if not optional:
                raise
            logger.warning("Starting without the memory. %s", error)

    @property
    def agent_id(self) -> str:
        return self._agent.id

    def call_tool(self, call: object, *, news: bool = True) -> Result:
        try:
            body = json.dumps(call).encode()
        except (TypeError, ValueError) as error:
            return failure(InvalidInput(f"The call is not JSON: {error}."))
        only_reads = isinstance(call, dict) and call.get("name") == "read_working_memory"
        query = {} if news else {"news": "false"}
        return self._request(
            f"{self._agent_path()}/tools", body, query, also_answers=_CORRECTABLE, only_reads=only_reads
        )

    def prompt(self, budget: int | None, message: str) -> AgentPrompt:
        if message:  # not in the address, which proxies log
            return self._prompt_for("prompt", message, budget)
        query = {} if budget is None else {"budget": checked_budget(budget)}
        return _prompt_in(self._request(f"{self._agent_path()}/prompt", query=query))

    def turn(self, message: str, budget: int | None, earlier: Sequence[str]) -> AgentPrompt:
        return self._prompt_for("turn", message, budget, **({"earlier": earlier} if earlier else {}))

    def for_user(self, user: str) -> Self:
        bound = copy(self)
        bound._user = {"user": user}
        return bound

    def for_session(self, session: str) -> Self:
        bound = copy(self)
        bound._session = session
        return bound

    def close(self) -> None:
        self._connection.close()

    def _agent_path(self) -> str:
        if not self._agent.id:
            agents = self._request("agents")["items"]
            if len(agents) != 1:
                raise NotFound(
                    "The token must reach exactly one agent. Make one on that agent's Connect tab."
                )
            self._agent.id = agents[0]["id"]
        return f"agents/{quote(self._agent.id, safe='')}"

    def _prompt_for(self, route: str, message: str, budget: int | None, **more: object) -> AgentPrompt:
        body = {"message": message, "budget": None if budget is None else checked_budget(budget), **more}
        path = f"{self._agent_path()}/{route}"
        return _prompt_in(self._request(path, json.dumps(body).encode(), only_reads=route == "prompt"))

    def _request(
        self,
        path: str,
        body: bytes | None = None,
        query: Mapping[str, str | int] | None = None,
        also_answers: tuple[int, ...] = (),
        only_reads: bool = False,
    ) -> Result:
        query = {"session": self._session, **self._user, **(query or {})}
        ask = partial(self._connection.request, path, body, query)
        answer = ask_patiently(ask, self._patience) if only_reads or body is None else ask()
        is_ours = answer.fields.keys() & {"success", "items", "persistent"}
        if is_ours and answer.status in (200, *also_answers):
            return answer.fields
        raise answer.error or server_address.foreign_answer(self._connection.url, answer.status)


def _prompt_in(found: Result) -> AgentPrompt:
    if "stable" not in found:
        raise Unavailable("The server's wunderland-memory is older than this client. Upgrade the server.")
    memory = found["persistent"]
    persistent = PersistentMemory(
        memory["text"], memory["tokens"], memory["limit"], memory["truncated"], tuple(memory["dropped_lines"])
    )
    carried = tuple(
        CarriedMemory(each["name"], each["tokens"], each["truncated"], tuple(each["dropped_lines"]))
        for each in found["memories"]
    )
    return AgentPrompt(
        text=found["text"],
        counter=found["counter"],
        runtime_section=found["runtime_section"],
        persistent=persistent,
        memories=carried,
        stable=found["stable"],
        recalled=found["recalled"],
    )
