"""Groups the list of agents, so that the agents of one project share a row."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.db.models import Count, Max, Q, QuerySet

from memory.models import AgentRecord, Attention, Version
from memory.models.agents import IN_A_PROJECT, IS_RISKY

MOST_SHOWN = 100  # agents under an expanded project. The project's page lists all


@dataclass(frozen=True)
class ProjectRow:
    id: str
    name: str
    totals: Mapping[str, object]  # over the project's agents that are in the list
    latest: Version | None
    shown: Sequence[AgentRecord]  # empty while the row is collapsed


class Rows:
    """Folds each project into the row of its first agent, so it sorts as its most urgent agent does."""

    def __init__(self, records: QuerySet[AgentRecord]) -> None:
        members = defaultdict(list)
        # A subquery makes the database read only these agents, instead of sorting the whole list.
        self._in_projects = records.filter(pk__in=AgentRecord.objects.filter(IN_A_PROJECT).values("pk"))
        for project, pk in self._in_projects.values_list("project", "pk"):
            members[project].append(pk)
        self._members = {project: pks for project, pks in members.items() if len(pks) > 1}
        self.folded = sum(len(pks) - 1 for pks in self._members.values())  # agents with no row of their own
        self.leading = records
        if self._members:
            firsts = [pks[0] for pks in self._members.values()]
            self.leading = records.filter(~Q(project__in=self._members) | Q(pk__in=firsts))

    def of_page(
        self, leading: Sequence[AgentRecord], opened: str, *, is_narrowed: bool
    ) -> list[tuple[AgentRecord, ProjectRow | None]]:
        """The rows of one page. A search or filter expands every project, unless that shows too many."""
        members = {
            each.project: self._members[each.project] for each in leading if each.project in self._members
        }
        if not members:
            return [(record, None) for record in leading]
        opens_all = is_narrowed and not opened and sum(map(len, members.values())) <= MOST_SHOWN
        wanted = [pk for key, pks in members.items() if opens_all or key == opened for pk in pks[:MOST_SHOWN]]
        shown = list(self._in_projects.filter(pk__in=wanted))
        totals = (
            self._in_projects.filter(project__in=members)
            .order_by()
            .values("project")
            .annotate(
                agents=Count("pk"),
                machines=Count("machine", distinct=True),
                broken=Count("pk", filter=Q(attention=Attention.BROKEN)),
                cut=Count("pk", filter=Q(attention=Attention.CUT, main__is_rules=False)),
                rules_cut=Count("pk", filter=Q(attention=Attention.CUT, main__is_rules=True)),
                secrets=Count("pk", filter=Q(has_secret=True)),
                flagged=Count("pk", filter=IS_RISKY),
                waiting=Count("waiting_since"),
                newest=Max("latest"),
            )
        )
        by_project = {each["project"]: each for each in totals}
        latest = Version.objects.in_bulk([each["newest"] for each in by_project.values() if each["newest"]])
        rows = []
        for record in leading:
            row = None
            if total := by_project.get(record.project):
                own = [each for each in shown if each.project == record.project]
                row = ProjectRow(record.project, record.project_name, total, latest.get(total["newest"]), own)
            rows.append((record, row))
        return rows
