"""A project as one person sees it, made only of the agents on which they have a role."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from django.db.models import QuerySet

from memory.core.errors import NotFound
from memory.models import AgentRecord, Machine, MemoryRecord
from memory.models.agents import PRESENT
from memory.services.access import Actor
from memory.services.agents import fleet
from memory.services.index import project_rules
from memory.services.index.project_rules import ProjectRules


@dataclass(frozen=True)
class OpenProject:
    id: str
    name: str
    actor: Actor
    records: QuerySet[AgentRecord]

    @cached_property
    def rules(self) -> ProjectRules | None:
        return project_rules.among(self.records)

    @cached_property
    def agents(self) -> list[AgentRecord]:
        agents = list(self.records.select_related("main", "latest", "owner").order_by("sort_name", "pk"))
        fleet.measure(agents)
        return agents

    @cached_property
    def people(self) -> dict[str, list[AgentRecord]]:
        """The agents that keep a memory, grouped by person. Each machine counts as a separate person."""
        machines = Machine.objects.filter(name__in={record.machine for record in self.agents})
        owners = dict(machines.values_list("name", "owner__username"))
        people = defaultdict(list)
        for record in self.agents:
            if record.pk in self._rules_agent_ids:
                continue
            if record.machine in owners:
                person = f"{owners[record.machine]} on {record.machine}"
            elif record.example:  # the examples' people have no accounts
                person = record.description
            else:
                person = record.machine or (record.owner.username if record.owner else "This machine")
            people[person].append(record)
        return dict(sorted(people.items()))

    @property
    def copies_of_rules(self) -> list[AgentRecord]:
        return [record for record in self.agents if record.pk in self._rules_agent_ids]

    @cached_property
    def _rules_agent_ids(self) -> set[int]:
        files = MemoryRecord.objects.filter(agent__in=self.records, is_rules=True)
        return set(files.values_list("agent", flat=True))


def open_project(project_id: str, actor: Actor) -> OpenProject:
    records = fleet.visible(actor).filter(PRESENT, project=project_id)
    name = records.order_by("pk").values_list("project_name", flat=True).first()
    if name is None:
        raise NotFound(
            "That project does not exist, or you have no role on its agents. The list of agents shows the "
            "projects that you can see."
        )
    return OpenProject(project_id, name, actor, records)
