"""`sync --under`: finds the projects in some folders, and adds their agents."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from memory.core import files, git
from memory.core.config.agent_config import Config
from memory.core.environment import environment
from memory.core.errors import AlreadyExists, InvalidInput, LimitExceeded
from memory.core.messages import quoted, short_path
from memory.core.projects import repository_of
from memory.core.runtimes.base import Reach, Runtime
from memory.core.runtimes.runtime_config import real
from memory.core.store import discovery
from memory.core.store.location import Location

_DEEPEST = 4  # levels below a folder at which a repository is still looked for


class Folders:
    def __init__(self, given: Sequence[str]) -> None:
        for name in given:
            if not (name and real(name).is_dir()):
                raise InvalidInput(
                    f"{quoted(name)} is not a folder. Give --under the folder that has your projects."
                )
        self._folders = list(dict.fromkeys(map(real, given)))
        self._checkouts: set[Path] = set()

    def __str__(self) -> str:
        return " and ".join(map(short_path, self._folders))

    def add_new_agents(self) -> list[str]:
        """Add the agents of the projects in these folders. Returns a message for each that failed."""
        _remember({})  # creates the file, which records that --under was used
        self._checkouts = {checkout for folder in self._folders for checkout in _checkouts_in(folder)}
        problems = []
        for found in discovery.discover(sorted(set(map(git.project_of, self._checkouts)))):
            runtime = found.candidate.runtime
            if not found.added and self._contains(self._project_of(runtime)):
                try:
                    discovery.register(found.candidate)
                except (AlreadyExists, LimitExceeded) as error:
                    problems.append(f"Skipped {short_path(runtime.path)}. {error}")
        return problems

    def agents_among(self, agents: Sequence[Location]) -> list[Location]:
        """The agents whose projects are in these folders.

        An agent stays chosen after its project is deleted, so that the server learns of the deletion.
        """
        remembered = _remembered()
        projects = {}
        chosen = []
        for agent in agents:
            path = str(agent.runtime.path)
            project = self._project_of(agent.runtime)
            if path in remembered and not self._contains(project):
                # A deleted worktree's project is its repository, which is still there.
                is_orphaned = agent.runtime.delivery(agent.memory, Config()).reach is Reach.ORPHANED
                if is_orphaned or (project is None and not os.path.lexists(remembered[path])):
                    project = Path(remembered[path])
            if self._contains(project):
                projects[path] = str(project)
                chosen.append(agent)
        _remember(projects)
        return chosen

    def _project_of(self, runtime: Runtime) -> Path | None:
        """The project's main worktree or folder. None for a global memory, which belongs to no project."""
        if runtime.project:
            repository = repository_of(real(runtime.project))
            return repository.main_worktree if repository else real(runtime.project)
        repository = repository_of(runtime.config_path.parent if runtime.documented else runtime.folder)
        return repository.main_worktree if repository and repository.top in self._checkouts else None

    def _contains(self, project: Path | None) -> bool:
        return project is not None and any(map(project.is_relative_to, self._folders))


def were_ever_chosen() -> bool:
    """Whether `--under` has been used on this machine."""
    return files.stamp(_projects_file()) is not None


def _checkouts_in(folder: Path, depth: int = 0) -> Iterator[Path]:
    """Find checkouts, but not through links or hidden folders. A home folder in git is not a project."""
    if git.is_checkout(folder) and repository_of(folder):
        yield folder
        if depth:
            return
    if depth == _DEEPEST:
        return
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return
    for name in names:
        if not name.startswith(".") and name != "node_modules":
            yield from _checkouts_in(folder / name, depth + 1)


def _projects_file() -> Path:
    return environment().data_dir / "sync" / "projects.json"


def _remembered() -> dict[str, str]:
    """The project that each agent had when it was first chosen, by the agent's path."""
    try:
        return {path: str(project) for path, project in json.loads(_projects_file().read_bytes()).items()}
    except (OSError, ValueError, AttributeError):
        return {}


def _remember(projects: dict[str, str]) -> None:
    if were_ever_chosen() and projects.items() <= _remembered().items():
        return
    with files.writing_to(_projects_file().parent):
        _projects_file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with files.locked(_projects_file()):
        files.replace(_projects_file(), json.dumps(_remembered() | projects).encode(), new_mode=0o600)
