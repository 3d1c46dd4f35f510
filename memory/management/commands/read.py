from typing import Any

from django.core.management.base import CommandParser

from memory.management.base import WunderlandCommand, add_agent, add_memory
from memory.services.agents import opening


class Command(WunderlandCommand):
    help = "Print an agent's memory."

    def add_arguments(self, parser: CommandParser) -> None:
        add_agent(parser)
        add_memory(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        agent = opening.open_agent(options["agent"], self.owner(), options["memory"])
        opening.require_folder(agent)
        self.stdout.write(agent.snapshot.text, ending="")
        self.report_problems(agent)
