"""The agent's commands, which `memory/shell/` defines, as they run on this machine."""

from argparse import Namespace
from typing import Any

from django.core.management.base import CommandParser

from memory.management.base import WunderlandCommand
from memory.services import database
from memory.services.agents import opening
from memory.services.sessions import commands
from memory.shell.commands import AgentCommand


class LocalCommand(WunderlandCommand):
    definition: AgentCommand

    def add_arguments(self, parser: CommandParser) -> None:
        self.definition.prepare(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        first = None

        def ask(command: Any, **given: Any) -> dict[str, Any]:
            nonlocal first
            if first is None:
                agent = first = opening.open_agent(options["agent"], self.owner())
            else:  # by its record, since a namesake may have changed its id while `mcp` runs
                agent = opening.open_record(first.record, first.actor)
            return commands.run_on(agent, commands.Invocation(command, **given))

        def ask_in_worker(command: str, **given: Any) -> dict[str, Any]:
            return database.in_worker(lambda: ask(command, **given))

        self.definition.start(Namespace(**options), ask_in_worker if self.definition.stays_running else ask)
