from typing import Any

from django.core.management.base import CommandParser

from memory.core.environment import environment
from memory.core.messages import plural
from memory.core.runtimes.base import Reach
from memory.management.base import WunderlandCommand
from memory.management.progress import track
from memory.models import AgentRecord, MemoryRecord
from memory.services.agents import added_agents, fleet
from memory.services.index import scan
from memory.shell.arguments import add_json


class Command(WunderlandCommand):
    help = "List the agents, starting with those that need attention."

    def add_arguments(self, parser: CommandParser) -> None:
        add_json(parser)
        parser.add_argument("--archived", action="store_true", help="list the archived agents instead")

    def handle(self, *args: Any, **options: Any) -> None:
        scan.scan(track=track)
        records = fleet.listing(
            self.owner(), fleet.Shelf.ARCHIVED if options["archived"] else fleet.Shelf.ACTIVE
        )
        if options["json"]:
            self.write_json([fleet.describe(record) for record in records])
        elif records:
            fleet.measure(records)
            self.write_table([["AGENT", "NAME", "TOKENS", "STATE"], *map(_as_row, records)])
        elif options["archived"]:
            self.say("No agent is archived.")
        else:
            roots = " or ".join(map(str, environment().roots))
            self.say(f"No agents in {roots}. Make one with `wunderland-memory create my-agent`.")
        if not options["json"]:
            for record in added_agents.gone(self.owner()):
                self.say(
                    f"Warning: the folder of {record.agent_id} is gone. Its history is in the dashboard."
                )
        for problem in fleet.problems():
            self.say(f"Warning: {problem}")
        if not options["json"] and (offered := added_agents.offered(self.owner())):
            self.say(f"`wunderland-memory discover` finds {plural(len(offered), 'more agent')} to add.")


def _as_row(record: AgentRecord) -> list[str]:
    main = record.main or MemoryRecord()
    memory = record.measured_memory or main
    gauge = memory.gauge
    estimate = " (estimate)" if memory.estimated else ""
    tokens = f"{memory.tokens}{estimate}"
    if gauge and gauge.unit == "token":
        tokens = f"{gauge.used}/{gauge.limit}{estimate if gauge.estimated else ''}"
    elif gauge:
        tokens += f", {gauge.used}/{gauge.limit} {gauge.unit}s"
    if memory is not main:
        tokens += f" in {memory.name}"
    return [record.agent_id, record.name, tokens if memory.has_file else "-", _state(record, main)]


def _state(record: AgentRecord, main: MemoryRecord) -> str:
    states = []
    if record.is_cut and record.recalled_at:
        states.append("uses recall")
    else:
        if record.lines_cut:
            unless = " unless recalled" if record.can_recall else ""
            states.append(f"{plural(record.lines_cut, 'line')} left out{unless}")
        if record.users_cut:
            states.append(f"over its limit for {plural(record.users_cut, 'user')}")
    if record.problem:
        states.append(record.problem)
    elif record.has_no_file and not record.user_count:
        states.append("no memory file")
    elif main.reach == Reach.ORPHANED:
        states.append("orphaned")
    elif main.reach == Reach.NEVER:
        states = ["not in the prompt"]
    elif not states:
        states.append("full" if record.is_full else "fits")
    if record.users_unreviewed:
        states.append(f"{plural(record.users_unreviewed, 'user')} unreviewed")
    return "; ".join(states)
