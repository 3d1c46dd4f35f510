from typing import Any

from django.core.management.base import CommandParser

from memory.core.messages import plural
from memory.management.base import WunderlandCommand, add_json
from memory.management.progress import track
from memory.models import AgentRecord
from memory.services.agents import fleet
from memory.services.index import scanning


class Command(WunderlandCommand):
    help = "List the agents, those that need attention first."

    def add_arguments(self, parser: CommandParser) -> None:
        add_json(parser)
        parser.add_argument("--archived", action="store_true", help="list the archived agents instead")

    def handle(self, *args: Any, **options: Any) -> None:
        scanning.scan(track=track)
        records = fleet.listing(
            self.owner(), fleet.Shelf.ARCHIVED if options["archived"] else fleet.Shelf.ACTIVE
        )
        if options["json"]:
            self.write_json([fleet.describe(record) for record in records])
        elif records:
            self.write_table([["AGENT", "NAME", "TOKENS", "STATE"], *map(_as_row, records)])
        else:
            roots = " or ".join(str(root.path) for root in fleet.roots())
            self.say(f"No agents in {roots}. Make one with `wunderland-memory create my-agent`.")


def _as_row(record: AgentRecord) -> list[str]:
    tokens = f"{record.tokens}/{record.token_limit}{' (estimate)' if record.estimated else ''}"
    state = record.problem or (f"{plural(record.lines_cut, 'line')} cut" if record.lines_cut else "fits")
    return [record.agent_id, record.name, tokens, state]
