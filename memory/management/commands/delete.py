from typing import Any

from django.core.management.base import CommandParser

from memory.core.errors import WunderlandError
from memory.management.base import WunderlandCommand
from memory.services.agents import opening
from memory.services.oversight import erasing
from memory.shell.arguments import add_agent


class Command(WunderlandCommand):
    help = "Delete an agent for good, with its history, users and tokens."

    def add_arguments(self, parser: CommandParser) -> None:
        add_agent(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        agent = opening.open_agent(options["agent"], self.owner())
        path = erasing.files_to_delete(agent)
        files = f"and {path}" if path else "but not its files, which are another program's"
        self.confirm(f"Delete all that is held about {agent.id}, {files}? It cannot be undone.")
        if remains := erasing.remains(erasing.delete_agent(agent)):
            raise WunderlandError(" ".join(["The deletion is incomplete.", *remains]))
        self.say(f"Deleted all that was held about {agent.id}, {files}.")
