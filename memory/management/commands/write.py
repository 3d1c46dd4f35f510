from typing import Any

from django.core.management.base import CommandParser

from memory.management.base import WunderlandCommand, add_agent, add_memory, standard_input
from memory.services.agents import opening
from memory.services.writes import writing


class Command(WunderlandCommand):
    help = "Replace an agent's memory with the text on standard input."

    def add_arguments(self, parser: CommandParser) -> None:
        add_agent(parser)
        add_memory(parser)
        parser.add_argument(
            "--base-version", metavar="V", help="merge with what has changed since this version"
        )
        parser.add_argument("--note", default="", help="a note for the history")

    def handle(self, *args: Any, **options: Any) -> None:
        agent = opening.open_agent(options["agent"], self.owner())
        opening.require_folder(agent)
        agent = opening.at_memory(agent, options["memory"], may_be_new=True)
        self.report(
            writing.save(
                agent,
                standard_input(),
                base_version=options["base_version"],
                note=options["note"],
            )
        )
