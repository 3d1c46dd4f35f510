from typing import Any

from django.core.management.base import CommandParser

from memory.core.store import discovery
from memory.management.base import WunderlandCommand
from memory.services.agents import added_agents


class Command(WunderlandCommand):
    help = "Add another runtime's memory folder or a markdown file, without moving it. Prints the agent's id."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "path", metavar="PATH", help="a memory folder, workspace, project or markdown file"
        )
        parser.add_argument(
            "--runtime",
            choices=discovery.addable_runtimes(),
            help="the program that uses the memory (default: detected from the path)",
        )
        parser.add_argument("--id", help="the agent's id (default: one made from the path)")

    def handle(self, *args: Any, **options: Any) -> None:
        candidate = discovery.candidate_at(options["path"], options["runtime"])
        agent = added_agents.add(self.owner(), candidate, options["id"])
        self.stdout.write(agent.id)
        for message in (*agent.snapshot.problems, *agent.snapshot.warnings):
            self.say(f"Warning: {message}")
        if agent.snapshot.delivery.reach.is_lost:
            self.say(f"Warning: {agent.snapshot.delivery.reason}")
