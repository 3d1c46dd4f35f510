from typing import Any

from django.core.management.base import CommandParser

from memory.management.base import WunderlandCommand
from memory.services.agents import history, open_agents
from memory.shell.arguments import add_agent, add_memory, add_user


class Command(WunderlandCommand):
    help = "Restore an earlier version of a memory, and save it as a new version."

    def add_arguments(self, parser: CommandParser) -> None:
        add_agent(parser)
        add_memory(parser)
        add_user(parser)
        parser.add_argument(
            "reference", metavar="VERSION", help="from `history`: an id, a version, or a number such as v2"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        agent = open_agents.open_agent(options["agent"], self.owner(), options["memory"], options["user"])
        self.say(history.restore(agent, history.find(agent, options["reference"])).report)
