from collections.abc import Callable, Mapping
from typing import Any, Self

from memory.core.prompt.assembly import AgentPrompt
from memory.core.store.catalog import Catalog, Location, make_folder
from memory.core.tools import table
from memory.core.tools.workspace import Result
from memory.library.buffer_client import AgentBuffer, BufferClient
from memory.library.local import LocalWorkspace


class Agent:
    """An agent's memory, buffer and prompt. Get one from `open`, `create` or `connect`."""

    id: str
    buffer: BufferClient
    _call_tool: Callable[[object], Result]
    _build_prompt: Callable[[int | None], AgentPrompt]

    def __init__(self) -> None:
        raise TypeError("Use Agent.open, Agent.create or Agent.connect.")

    @classmethod
    def open(cls, agent_id: str) -> Self:
        """An agent under the roots, through its files alone: no Django and no server."""
        location = Catalog().find(agent_id)
        return cls._local(location, LocalWorkspace(location))

    @classmethod
    def create(cls, agent_id: str) -> Self:
        """Make an agent in the first root, with its template for a memory."""
        location = Catalog().new(agent_id)
        make_folder(location)
        workspace = LocalWorkspace(location)
        workspace.write(lambda template, _: template)
        return cls._local(location, workspace)

    @classmethod
    def connect(cls, url: str, token: str, session: str = "default", *, timeout: float = 45) -> Self:
        """The token's agent, through a server: live on its page, and with a history that names it."""
        from memory.library.remote import Connection  # urllib is slow to import

        connection = Connection(url, token, session, timeout)
        return cls._with(connection.agent_id, connection.call_tool, connection.prompt)

    def call_tool(self, call: Mapping[str, Any]) -> Result:
        """Run `{"name": …, "input": {…}}`. A refused call is an answer, worded for the model to correct."""
        return self._call_tool(dict(call) if isinstance(call, Mapping) else call)

    def build_prompt(self, budget: int | None = None) -> AgentPrompt:
        """The prompt for this turn, from the file as it is now. The agent counts as having seen it."""
        return self._build_prompt(budget)

    def __repr__(self) -> str:
        return f"<Agent {self.id}>"

    @classmethod
    def _local(cls, location: Location, workspace: LocalWorkspace) -> Self:
        return cls._with(
            location.id, lambda call: table.answer(lambda: workspace.call(call)), workspace.prompt
        )

    @classmethod
    def _with(
        cls,
        agent_id: str,
        call_tool: Callable[[object], Result],
        build_prompt: Callable[[int | None], AgentPrompt],
    ) -> Self:
        agent = cls.__new__(cls)  # so that the constructor, which would be public, promises nothing
        agent.id, agent._call_tool, agent._build_prompt = agent_id, call_tool, build_prompt
        agent.buffer = AgentBuffer(call_tool)
        return agent
