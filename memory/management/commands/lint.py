from collections.abc import Iterator
from typing import Any

from django.core.management.base import CommandParser

from memory.core.errors import InvalidInput, WunderlandError
from memory.core.findings import checks
from memory.core.findings.kinds import Finding, FindingKind
from memory.core.markdown.layout import MARKDOWN
from memory.core.messages import plural
from memory.management.base import WunderlandCommand
from memory.management.progress import track
from memory.services import database
from memory.services.access import OpenAgent
from memory.services.agents import fleet, open_agents, users
from memory.services.index import assessment, project_checks, scan
from memory.services.index.prompt_sources import PromptSources, describe_cut
from memory.services.review import open_findings
from memory.shell import lint

Row = dict[str, object]


class Command(WunderlandCommand):
    help = lint.HELP
    needs_database = False  # --file works without one

    def add_arguments(self, parser: CommandParser) -> None:
        lint.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        if options["file"]:
            lint.check_files(options["file"], options["runtime"], as_json=options["json"])
            return
        if options["runtime"]:
            raise InvalidInput("Use --runtime only with --file. An agent already has a runtime.")
        self.unread: list[str] = []
        found = self._in_agents(options["agent"])
        if options["json"]:
            self.write_json([row for _, row in found])
        else:
            rows = [
                [f"{at}:{row['line'] or '-'}", str(row["kind"]), str(row["message"])] for at, row in found
            ]
            self.write_table(rows)
        if found or self.unread:
            raise WunderlandError(" ".join([f"{plural(len(found), 'finding')}.", *self.unread]))

    def _in_agents(self, only: str | None) -> list[tuple[str, Row]]:
        database.prepare()
        owner = self.owner()
        ids = [only] if only else []
        if not only:
            scan.scan(track=track)
            for shelf in (fleet.Shelf.ACTIVE, fleet.Shelf.SHARED):
                ids += fleet.listing(owner, shelf, order=fleet.Order.NAME).values_list("agent_id", flat=True)
        found: list[tuple[str, Row]] = []
        for agent_id in track(ids, "Checking agents"):
            main = open_agents.open_agent(agent_id, owner)
            project_checks.refresh(main.snapshot.location)
            for agent in _at_each_memory(open_agents.reopened(main) if only else main):
                memory = agent.memory
                if agent.snapshot.error:
                    self.unread.append(f"{memory} could not be checked: {agent.snapshot.error}")
                    continue
                about = {"agent": agent.id, "memory": memory.name}
                findings = [*open_findings.all_findings(agent), *_read_only_findings(agent)]
                found += [(str(memory), about | each.describe()) for each in findings]
            for source in PromptSources(main.record, main.snapshot).instructions():
                if source.is_rules:  # they are checked once, as the files of their own agent
                    continue
                if source.problem:
                    self.unread.append(f"{source.title} could not be checked: {source.problem}")
                # Instructions are meant to give orders, so only the check for secrets applies to them.
                checked = checks.in_wording(source.text, main.snapshot.counter, MARKDOWN)
                about = {"agent": main.id, "memory": source.path.name}
                secrets = [each for each in checked if each.kind is FindingKind.SECRET]
                found += [(f"{main.id}/{source.path.name}", about | each.describe()) for each in secrets]
        return found


def _at_each_memory(main: OpenAgent) -> Iterator[OpenAgent]:
    for memory in open_agents.memories_of(main):
        yield open_agents.at_memory(main, memory.name)
    for name in users.with_findings(main).values_list("end_user__name", flat=True):
        yield open_agents.at_user(main, name)


def _read_only_findings(agent: OpenAgent) -> list[Finding]:
    """Findings for the read-only memories that do not fit in this agent's prompt.

    Such a memory has no finding of its own, since it may fit in other prompts.
    """
    found = []
    for part, cut in PromptSources(agent.record, agent.snapshot).read_only_memories():
        if cut.truncated:
            message = f"The prompt leaves out {describe_cut(part, cut)}."
            found.append(Finding.about(FindingKind.OVER_BUDGET, None, "", message))
    return assessment.undismissed(agent.memory, found)
