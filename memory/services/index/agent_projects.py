"""Stores which project each of this machine's agents works in. A synced agent's comes in its profile.

This runs git, so a call never does it. The example project has no repository, and is skipped. If no project
is found, the agent keeps its last one, since its folder may be missing for now or git may have failed.
"""

from collections.abc import Iterable

from memory.core.projects import project_at
from memory.core.store.location import Location
from memory.models import AgentRecord


def assign(locations: Iterable[Location]) -> None:
    places = {(str(each.root), each.name): each for each in locations}
    rows = AgentRecord.objects.filter(machine="", example=False, folder__in=[name for _, name in places])
    columns = "pk", "root", "folder", "project", "project_name"
    for pk, root, folder, *stored in rows.values_list(*columns):
        if location := places.get((root, folder)):
            project = project_at(location.runtime.works_in)
            if project and [project.id, project.name] != stored:
                AgentRecord.objects.filter(pk=pk).update(project=project.id, project_name=project.name)
