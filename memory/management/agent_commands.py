"""The agent's commands, which `memory/shell/` defines, as they run on this machine."""

from argparse import Namespace
from functools import partial
from typing import Any

from django.core.management.base import CommandParser

from memory.core.errors import Unavailable
from memory.management.base import WunderlandCommand
from memory.models import Source, User
from memory.services import database
from memory.services.access import Actor
from memory.services.agents import opening
from memory.services.sessions import commands
from memory.shell.commands import AgentCommand


class LocalCommand(WunderlandCommand):
    definition: AgentCommand
    needs_database = False  # it prepares that by itself, since a read can do without

    def add_arguments(self, parser: CommandParser) -> None:
        self.definition.prepare(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        first = None
        is_prepared = _prepared()

        def ask(command: Any, **given: Any) -> dict[str, Any]:
            invocation = commands.Invocation(command, **given)
            reader = Actor.person(User(is_superuser=True), Source.COMMAND)  # the owner, with no row
            return commands.or_from_files(partial(run, invocation), options["agent"], reader, invocation)

        def run(invocation: commands.Invocation) -> dict[str, Any]:
            nonlocal first
            if first is None:
                if not is_prepared:
                    database.prepare()
                agent = first = opening.open_agent(options["agent"], self.owner())
            else:  # by its record, since a namesake may have changed its id while `mcp` runs
                agent = opening.open_record(first.record, first.actor)
            return commands.run_on(agent, invocation)

        def ask_in_worker(command: str, **given: Any) -> dict[str, Any]:
            return database.in_worker(lambda: ask(command, **given))

        self.definition.start(Namespace(**options), ask_in_worker if self.definition.stays_running else ask)


def _prepared() -> bool:
    """False if the database or its disk has failed. A refusal of our own, as of a newer one, is raised."""
    try:
        database.prepare()
    except Unavailable as error:
        if error.__cause__ is None:
            raise
        return False
    return True
