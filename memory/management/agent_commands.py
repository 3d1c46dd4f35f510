"""Runs the agent's commands, which `memory/shell/` defines, against this machine's database."""

from argparse import Namespace
from functools import cached_property, partial
from typing import Any

from django.core.management.base import CommandParser

from memory.core.errors import Unavailable
from memory.management.base import WunderlandCommand
from memory.models import AgentRecord, Source, User
from memory.services import database
from memory.services.access import Actor
from memory.services.agents import open_agents
from memory.services.sessions import commands
from memory.services.sessions.commands import Invocation
from memory.shell.commands import AgentCommand


class LocalCommand(WunderlandCommand):
    definition: AgentCommand
    needs_database = False  # `LocalAgent` prepares it, since a read works without one

    def add_arguments(self, parser: CommandParser) -> None:
        self.definition.prepare(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        self.definition.start(Namespace(**options), LocalAgent(options["agent"]).ask)


class LocalAgent:
    """The agent that a command names. It is opened when the command first asks for something."""

    def __init__(self, agent_id: str) -> None:
        self._agent: str | AgentRecord = agent_id
        self._reader = Actor.person(User(is_superuser=True), Source.COMMAND)  # the owner, without a query
        self._is_prepared = False
        try:
            database.prepare()
            self._is_prepared = True
        except Unavailable as error:  # a read still works if the database or the disk has failed
            if error.__cause__ is None:  # our own refusal, such as of a newer database, always stops it
                raise

    @cached_property
    def _actor(self) -> Actor:
        return Actor.owner()

    def ask(self, command: Any, **given: Any) -> dict[str, Any]:
        invocation = Invocation(command, **given)
        return commands.or_from_files(lambda: self._run(invocation), self._agent, self._reader, invocation)

    def _run(self, invocation: Invocation) -> dict[str, Any]:
        if not self._is_prepared:
            database.prepare()
            self._is_prepared = True
        return commands.run_on(self._agent, self._actor, invocation)


class ConnectedAgent(LocalAgent):
    """For a long-running command such as `mcp`, which makes many calls."""

    def ask(self, command: Any, **given: Any) -> dict[str, Any]:
        return database.in_worker(partial(super().ask, command, **given))

    def _run(self, invocation: Invocation) -> dict[str, Any]:
        answer = super()._run(invocation)
        # Keep the row, since the id changes if another agent gets the same name.
        if isinstance(self._agent, str):
            self._agent = open_agents.open_for_call(self._agent, self._actor).record
        return answer
