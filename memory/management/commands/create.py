from typing import Any

from django.core.management.base import CommandParser

from memory.management.base import WunderlandCommand
from memory.services.agents import lifecycle
from memory.shell.arguments import add_agent


class Command(WunderlandCommand):
    help = "Create an agent from the default template."

    def add_arguments(self, parser: CommandParser) -> None:
        add_agent(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        agent = lifecycle.create(options["agent"], self.owner())
        self.stdout.write(str(agent.snapshot.location.memory_path))
