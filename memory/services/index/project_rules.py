"""Picks one copy of a project's rules, out of those on each machine and worktree. It does not run git."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from django.db.models import QuerySet

from memory.core.runtimes.rules_survey import Survey
from memory.core.store.catalog import Catalog
from memory.models import AgentRecord, MemoryRecord
from memory.models.agents import PRESENT


@dataclass(frozen=True)
class RuleFile:
    name: str  # relative to the top of the checkout
    text: str
    memory: MemoryRecord


@dataclass(frozen=True)
class ProjectRules:
    """The rules as one checkout has them."""

    record: AgentRecord
    survey: Survey
    files: Sequence[RuleFile]  # the main one first


def of_agent(record: AgentRecord) -> ProjectRules | None:
    """The rules of the agent's project. The copy on the agent's own machine is preferred."""
    if not record.project:
        return None
    project = AgentRecord.objects.filter(project=record.project)
    return among(project.filter(machine=record.machine)) or among(project)


def among(records: QuerySet[AgentRecord]) -> ProjectRules | None:
    """Given the agents of one project, the copy of the rules with the latest commit.

    Rules files that were added one by one on the same machine count as one copy.
    """
    memories = MemoryRecord.objects.filter(
        agent__in=records.filter(PRESENT).values("pk"), is_rules=True, has_file=True, head__isnull=False
    )
    by_agent = defaultdict(list)
    for memory in memories.select_related("agent", "head__stored_text").order_by("agent", "name"):
        by_agent[memory.agent].append(memory)
    if not by_agent:
        return None
    catalog = Catalog()
    surveys = {}
    for record in by_agent:
        location = catalog.locate(Path(record.root), record.folder)
        if location and (survey := location.runtime.survey):
            surveys[record] = survey
    if not surveys:
        return None

    def rank(record: AgentRecord) -> tuple[bool, int, bool]:
        latest = max((file.committed_at for file in surveys[record].files.values()), default=0)
        return record.kind.holds_all_rules, latest, not record.unreviewed

    chosen, *others = sorted(surveys, key=rank, reverse=True)
    beside = (
        [] if chosen.kind.holds_all_rules else [each for each in others if each.machine == chosen.machine]
    )
    files: dict[str, RuleFile] = {}
    for record in (chosen, *beside):
        for memory in sorted(by_agent[record], key=lambda each: not each.is_main):
            name = surveys[record].folder + memory.name
            if memory.head:
                files.setdefault(name, RuleFile(name, memory.head.text.content, memory))
    return ProjectRules(chosen, surveys[chosen], list(files.values()))
