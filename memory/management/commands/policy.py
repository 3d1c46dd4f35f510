from typing import Any

from django.core.management.base import CommandParser

from memory.management.base import WunderlandCommand
from memory.models import Policy
from memory.services import copied_folders
from memory.services.agents import agent_settings, open_agents
from memory.shell.arguments import add_agent


class Command(WunderlandCommand):
    help = "Show or set which of an agent's writes are held for review."

    def add_arguments(self, parser: CommandParser) -> None:
        add_agent(parser)
        parser.add_argument("policy", nargs="?", choices=Policy.values)

    def handle(self, *args: Any, **options: Any) -> None:
        agent = open_agents.open_agent(options["agent"], self.owner())
        if options["policy"] is None:
            copied_folders.settle(agent.record)
            self.stdout.write(agent.record.policy)
            return
        policy = Policy(options["policy"])
        agent_settings.set_policy(agent, policy)
        self.say(f"{agent.id} is now {policy.value}: {policy.label}.")
