from typing import Any

from django.core.management.base import CommandParser

from memory.core.errors import WunderlandError
from memory.management.base import WunderlandCommand
from memory.services.agents import open_agents
from memory.services.oversight import erasure
from memory.shell.arguments import add_agent


class Command(WunderlandCommand):
    help = "Delete an agent for good, with its history, users and tokens."

    def add_arguments(self, parser: CommandParser) -> None:
        add_agent(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        agent = open_agents.open_agent(options["agent"], self.owner())
        path = erasure.files_to_delete(agent)
        files = f"and {path}" if path else "but not its files, which belong to another program"
        self.confirm(f"Delete everything stored about {agent.id}, {files}? This cannot be undone.")
        if remains := erasure.remains(erasure.delete_agent(agent)):
            raise WunderlandError(" ".join(["The deletion is incomplete.", *remains]))
        self.say(f"Deleted everything stored about {agent.id}, {files}.")
