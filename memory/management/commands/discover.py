from typing import Any

from django.core.management.base import CommandParser

from memory.core.errors import AlreadyExists
from memory.core.messages import plural, short_path
from memory.core.store import discovery
from memory.management.base import WunderlandCommand
from memory.management.progress import track
from memory.services import database
from memory.services.agents import added_agents
from memory.shell.arguments import add_json


class Command(WunderlandCommand):
    help = "List other runtimes' agents on this machine, without reading their memories."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        add_json(parser)
        parser.add_argument("--add", action="store_true", help="add every agent that is found")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["add"]:
            self._add_all()
        found = discovery.discover()
        if options["json"]:
            self.write_json([each.describe() for each in found])
        elif found:
            self.write_table([["AGENT", "RUNTIME", "ADDED", "PATH"], *map(_as_row, found)])
            if not all(each.added for each in found):
                self.say("Add them all with `wunderland-memory discover --add`, or one with `add PATH`.")
        else:
            self.say(
                "No agent of another runtime was found. To add one by its path, run `wunderland-memory add "
                "PATH`."
            )

    def _add_all(self) -> None:
        database.prepare()
        added = 0
        for candidate in track(added_agents.offered(self.owner()), "Adding agents"):
            try:
                added_agents.add(self.owner(), candidate)
                added += 1
            except AlreadyExists as error:
                self.say(f"Skipped {candidate.runtime.path}. {error}")
        self.say(f"Added {plural(added, 'agent')}.")


def _as_row(found: discovery.Found) -> list[str]:
    runtime = found.candidate.runtime
    return [found.candidate.id, runtime.name, "yes" if found.added else "no", short_path(runtime.path)]
