"""`Agent`, the library's entry point to an agent's memory, buffer and prompt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from memory.core import server_address
from memory.core.errors import InvalidInput
from memory.core.names import DEFAULT_SESSION, checked_session, checked_user
from memory.core.prompt.agent_prompt import AgentPrompt
from memory.core.prompt.inputs import earlier_messages
from memory.core.text import turn_message
from memory.core.tools.definition import Result
from memory.library.backend import Backend, local_backend
from memory.library.buffer_client import AgentBuffer, BufferClient


@dataclass(frozen=True)
class Scope:
    """The user and the session to which an `Agent` is bound."""

    user: str | None = None
    session: str = DEFAULT_SESSION


class Agent:
    """An agent's memory, buffer and prompt. Get one from `open`, `create` or `connect`."""

    buffer: BufferClient
    optional: bool
    scope: Scope
    _backend: Backend

    def __init__(self) -> None:
        raise TypeError("Use Agent.open, Agent.create or Agent.connect.")

    @classmethod
    def open(cls, agent_id: str, *, user: str | None = None) -> Self:
        """An agent under the roots, through its files alone: no Django and no server.

        With a `user`, the tools read and write that user's memory, and the prompt has it too.
        """
        workspace = local_backend("Agent.open").open(agent_id, user)
        return cls._with(Scope(user), workspace)

    @classmethod
    def create(cls, agent_id: str) -> Self:
        """Make an agent in the first root, with its template for a memory."""
        workspace = local_backend("Agent.create").create(agent_id)
        return cls._with(Scope(), workspace)

    @classmethod
    def connect(
        cls,
        url: str | None = None,
        token: str | None = None,
        session: str = "default",
        *,
        timeout: float | None = None,
        user: str | None = None,
        optional: bool = False,
    ) -> Self:
        """The token's agent, through a server: live on its page, and with a history that names it.

        Without `url` and `token`, it uses WUNDERLAND_URL, and WUNDERLAND_TOKEN or WUNDERLAND_TOKEN_FILE.

        With `optional`, connecting succeeds while the server is down, and the adapters go on without the
        memory and log a warning. This object's own methods still raise `Unavailable`.
        The `timeout` is 45 seconds by default, or 5 with `optional`.
        """
        from memory.library.remote import ApiClient  # httpx2 is slow to import

        if url is None and token is None:
            url, token = server_address.configured() or (None, None)
        if url is None or token is None:
            raise InvalidInput(
                "Agent.connect needs a server's address and a token. Pass both, or pass neither and set "
                "WUNDERLAND_URL and WUNDERLAND_TOKEN. The agent's Connect tab has them."
            )
        client = ApiClient(url, token, session, timeout, user, optional)
        return cls._with(Scope(user, checked_session(session)), client, optional)

    @property
    def id(self) -> str:
        """The agent's id. It is empty until an `optional` connection first reaches its server."""
        return self._backend.agent_id

    def for_user(self, user: str) -> Self:
        """The same agent and session, bound to an end user. It shares this one's connection."""
        user = checked_user(user)
        return self._with(replace(self.scope, user=user), self._backend.for_user(user), self.optional)

    def for_session(self, session: str) -> Self:
        """The same agent and user in another conversation, with its own buffer. It shares the connection."""
        session = checked_session(session)
        return self._with(
            replace(self.scope, session=session), self._backend.for_session(session), self.optional
        )

    def call_tool(self, call: Mapping[str, Any]) -> Result:
        """Run `{"name": …, "input": {…}}`. A refused call is an answer, worded for the model to correct."""
        return self._backend.call_tool(dict(call) if isinstance(call, Mapping) else call)

    def build_prompt(self, budget: int | None = None, query: str | None = None) -> AgentPrompt:
        """The prompt for this turn, from the file as it is now. The agent counts as having seen it.

        If the memory is over its limit, `query` recalls the lines that matter. It is not stored.
        """
        return self._backend.prompt(budget, "" if query is None else turn_message(query))

    def begin_turn(
        self, message: str, budget: int | None = None, *, earlier: Sequence[str] = ()
    ) -> AgentPrompt:
        """Tick the buffer, and return the prompt for the user's message, which is not stored.

        The session keeps the subject of its last turns. If it joins a conversation late, give it the
        user's `earlier` messages, oldest first.
        """
        return self._backend.turn(turn_message(message), budget, earlier_messages(earlier))

    def close(self) -> None:
        """Close the connection that `connect` keeps. A later call opens another."""
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Agent {self.id}>"

    @classmethod
    def _with(cls, scope: Scope, backend: Backend, optional: bool = False) -> Self:
        agent = cls.__new__(cls)  # bypasses __init__, whose arguments would otherwise be public
        agent.optional = optional
        agent.scope = scope
        agent.buffer = AgentBuffer(lambda call: backend.call_tool(call, news=False))  # no model sees these
        agent._backend = backend
        return agent
