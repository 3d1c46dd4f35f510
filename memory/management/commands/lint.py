from typing import Any

from django.core.management.base import CommandParser

from memory.core.errors import WunderlandError
from memory.core.messages import plural
from memory.management.base import WunderlandCommand, add_json
from memory.management.progress import track
from memory.services.agents import fleet, opening
from memory.services.index import scanning
from memory.services.review import open_findings


class Command(WunderlandCommand):
    help = "List the findings in one agent or in all. Exits 1 if there are any."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("agent", nargs="?", metavar="AGENT")
        add_json(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        owner = self.owner()
        ids = [options["agent"]]
        if not options["agent"]:
            scanning.scan(track=track)
            ids = list(fleet.listing(owner, order=fleet.Order.NAME).values_list("agent_id", flat=True))
        found = []
        unread = []
        for agent_id in track(ids, "Checking agents"):
            agent = opening.open_agent(agent_id, owner)
            if agent.snapshot.error:
                unread.append(f"{agent.id} could not be checked: {agent.snapshot.error}")
            else:
                found += [
                    {"agent": agent.id, **finding.describe()} for finding in open_findings.all_findings(agent)
                ]
        if options["json"]:
            self.write_json(found)
        else:
            self.write_table(
                [
                    [f"{each['agent']}:{each['line'] or '-'}", str(each["kind"]), str(each["message"])]
                    for each in found
                ]
            )
        if found or unread:
            raise WunderlandError(" ".join([f"{plural(len(found), 'finding')}.", *unread]))
