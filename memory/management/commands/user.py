from typing import Any

from django.core.management.base import CommandParser

from memory.core.errors import WunderlandError
from memory.core.messages import quoted
from memory.management.base import WunderlandCommand
from memory.services.access import OpenAgent
from memory.services.agents import open_agents, users
from memory.services.oversight import erasure, user_export
from memory.shell.arguments import add_agent, add_json


class Command(WunderlandCommand):
    help = "List an agent's users, or export or erase everything stored about one."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        listing = actions.add_parser("list", help="print the users' names, one per line")
        add_agent(listing)
        add_json(listing)
        for name, about in (
            ("export", "print everything about one user as JSON"),
            ("erase", "erase everything about one user, for good"),
        ):
            action = actions.add_parser(name, help=about)
            add_agent(action)
            action.add_argument("user", metavar="U", help="the user's name")

    def handle(self, *args: Any, **options: Any) -> None:
        agent = open_agents.open_agent(options["agent"], self.owner(), user=options.get("user"))
        if options["action"] == "list":
            self._list(agent, options["json"])
        elif options["action"] == "export":
            self.write_json(user_export.export(agent))
        else:
            user = quoted(options["user"])
            self.confirm(f"Erase everything that {agent.id} holds about {user}? This cannot be undone.")
            done = erasure.erase_user(agent)
            if remains := erasure.remains(done):
                raise WunderlandError(" ".join(["The erasure is incomplete.", *remains]))
            if done.found_anything:
                self.say("Erased.")
            else:
                self.say(f"{agent.id} holds nothing about that user, so nothing changed.")

    def _list(self, agent: OpenAgent, as_json: bool) -> None:
        users.catch_up(agent, however_many=True)
        by_name = users.listing(agent).order_by("end_user__search_text", "pk")
        listed = list(map(users.describe, by_name.iterator()))
        if as_json:
            self.write_json(listed)
            return
        for each in listed:
            self.write_line(str(each["user"]))
        if not listed:
            self.say(
                f"{agent.id} has no users. A user is created when a program names one with --user, ?user= "
                "or user=."
            )
