"""This machine's agents: which to sync, what the server is told about them, and whether they changed."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import InvalidInput
from memory.core.findings import dead_references
from memory.core.projects import project_at, repository_of
from memory.core.store import added
from memory.core.store.catalog import Catalog
from memory.core.store.location import Location
from memory.core.store.mirrors import Profile, Report
from memory.core.store.snapshot import Snapshot


def chosen(names: Sequence[str]) -> list[Location]:
    """The named agents, or by default all that `agents` lists. One whose folder is gone is skipped."""
    catalog = Catalog()
    if not names:
        archived = _archived()
        return [
            each for each in catalog.local() if each.listed and (str(each.root), each.name) not in archived
        ]
    locations = [catalog.find(name) for name in dict.fromkeys(names)]
    if copy := next((each for each in locations if each.machine), None):
        raise InvalidInput(f"{copy.id} is this server's copy of another machine's agent. Run `sync` there.")
    return [each for each in locations if each.listed]


def profile_of(location: Location) -> Profile:
    location.runtime.refresh()
    snapshots = {
        name: Snapshot.take(location.of(name), expected=False) for name in location.runtime.in_prompt
    }
    main = snapshots[location.memory]
    reports = {
        name: Report(each.delivery.reach, each.delivery.reason, each.delivery.limit)
        for name, each in snapshots.items()
    }
    return Profile(
        location.runtime.name,
        location.memory,
        main.name,
        main.budget_in(main.view),
        main.config.model,
        reports,
        main.config.limit or 0,
        project_at(location.runtime.works_in),
        location.runtime.survey,
        dead_paths=dead_references.of_agent(location),
    )


class ChangeDetector:
    """Tells whether some paths may have changed, with one `stat` for each."""

    def __init__(self, paths: Sequence[os.PathLike[str]]) -> None:
        self._paths = list(dict.fromkeys(map(os.fspath, paths)))
        self._stamps = self._look()
        self._too_fresh = any(stamp and stamp.recent for stamp in self._stamps)

    @classmethod
    def over_agent(cls, location: Location) -> "ChangeDetector":
        runtime = location.runtime
        memories = [each.memory_path for each in location.of_each_memory()]
        paths = [*memories, *runtime.watched()]
        for name in runtime.in_prompt:
            paths += [location.folder / name, *runtime.inputs(name)]
        if repository := repository_of(runtime.works_in):  # a commit or a pull can break a reference
            paths += [repository.git_dir / "index", repository.git_dir / "logs/HEAD"]
        if runtime.on_demand_folder:
            paths += [runtime.on_demand_folder, *(path.parent for path in memories)]
        return cls(paths)

    @classmethod
    def over_the_list(cls) -> "ChangeDetector":
        settings = environment()
        return cls([*settings.roots, settings.data_dir / added.FILE_NAME])

    @property
    def changed(self) -> bool:
        return self._too_fresh or self._look() != self._stamps

    def _look(self) -> list[files.Stamp | None]:
        return [files.stamp(path) for path in self._paths]


def _archived() -> set[tuple[str, str]]:
    """The archived agents. `sync` loads no Django, so this is plain SQL that works on every release."""
    path = environment().data_dir / "memory.sqlite3"
    if not path.exists():
        return set()
    try:
        with closing(sqlite3.connect(path, timeout=15)) as database:
            return set(database.execute("SELECT root, folder FROM memory_agentrecord WHERE archived"))
    except sqlite3.Error as error:
        raise InvalidInput(
            f"The list of archived agents cannot be read from {path}: {error}. Name the agents to sync."
        ) from error
