from typing import Any

from django.core.management.base import CommandParser

from memory.core.errors import InvalidInput
from memory.management.base import WunderlandCommand
from memory.services.accounts import access_tokens
from memory.services.agents import open_agents
from memory.services.machines import registry
from memory.shell.arguments import add_json


class Command(WunderlandCommand):
    help = "Create, list or revoke the tokens that agents and machines connect with."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="print a new token, which is not shown again")
        holder = create.add_mutually_exclusive_group(required=True)
        holder.add_argument("--agent")
        holder.add_argument("--machine", metavar="NAME", help="a token with which that machine runs `sync`")
        create.add_argument("--user", metavar="U", help="bind the token to this user of the agent")
        create.add_argument("--read-only", action="store_true")
        create.add_argument("--name", default="", help="what the token is for")
        create.add_argument("--days", type=int, metavar="N", help="let the token expire after this many days")
        listing = actions.add_parser("list", help="list the tokens, with their last use")
        listing.add_argument("--agent")
        add_json(listing)
        revoke = actions.add_parser("revoke", help="revoke a token, which stops working at once")
        revoke.add_argument("token", metavar="ID", help="an id from `token list`, or the token itself")

    def handle(self, *args: Any, **options: Any) -> None:
        owner = self.owner()
        if options["action"] == "revoke":
            self.say(f"Revoked {access_tokens.revoke(owner, options['token'])}.")
        elif options["action"] == "list":
            self._list(options["agent"], options["json"])
        elif options["machine"] is None:
            agent = open_agents.at_user(open_agents.open_agent(options["agent"], owner), options["user"])
            secret = access_tokens.create(
                agent, name=options["name"], read_only=options["read_only"], days=options["days"]
            )
            self.stdout.write(secret)
        elif options["user"] is not None:
            raise InvalidInput("A machine's token cannot be bound to a user. Use --agent with --user.")
        elif options["read_only"]:
            raise InvalidInput("A machine's token cannot be read-only, since `sync` goes both ways.")
        else:
            secret = registry.add(owner, options["machine"], token_name=options["name"], days=options["days"])
            self.stdout.write(secret)
            tokens = access_tokens.manageable(owner).filter(machine__name__iexact=options["machine"])
            if earlier := [str(token.pk) for token in tokens if token.state == "active"][:-1]:
                self.say(
                    f"That machine has other tokens, which still work: {', '.join(earlier)}. Revoke each "
                    "with `token revoke ID`. If this token is for a different computer, give that computer "
                    "its own name."
                )

    def _list(self, agent_id: str | None, as_json: bool) -> None:
        if agent_id is None:
            tokens = access_tokens.manageable(self.owner())
        else:
            tokens = access_tokens.all_of_agent(open_agents.open_agent(agent_id, self.owner()))
        listed = list(map(access_tokens.describe, tokens))
        if as_json:
            self.write_json(listed)
        elif listed:
            cells = [["-" if value is None else str(value) for value in row.values()] for row in listed]
            self.write_table([[key.upper() for key in listed[0]], *cells])
        else:
            self.say("No tokens. Make one with `wunderland-memory token create --agent AGENT`.")
