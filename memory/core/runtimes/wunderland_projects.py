"""Where the Wunderland runtime keeps its files, as of version 0.84."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

from memory.core import files
from memory.core.config import agent_config, jsontext
from memory.core.config.agent_config import CONFIG_NAME
from memory.core.environment import Environment
from memory.core.errors import Unreadable
from memory.core.text import decode, printable

_CHAT_PREFIX = "chat-"
_SEED_PREFIX = "seed_"


class Mode(StrEnum):
    """Which command of the runtime uses a memory file."""

    CHAT = "chat"
    SERVER = "server"


@dataclass(frozen=True)
class Project:
    """A folder with a config, from which the runtime is run."""

    seed_id: str
    config_path: Path

    @property
    def server_id(self) -> str:
        return clean_id(self.seed_id)

    @property
    def chat_id(self) -> str:
        return clean_id(_CHAT_PREFIX + self.config_path.parent.name)


@dataclass(frozen=True)
class Usage:
    """What the runtime has to do with one agent's folder."""

    runtime_root: Path
    mode: Mode | None = None  # None if the runtime does not use this memory file
    project: Project | None = None

    @property
    def config_paths(self) -> list[Path]:
        """The project's config. It lies outside the roots, but the runtime's list of projects names it."""
        return [self.project.config_path] if self.project else []

    @property
    def memory_ids(self) -> list[str]:
        """A project has one memory for `chat` and another for `start`."""
        if self.project is None or not self.project.seed_id:
            return []
        return sorted({self.project.chat_id, self.project.server_id})


class Registry:
    """The agents that the runtime knows. It reads its lists once, so make a new one for each request."""

    def __init__(self, environment: Environment, linked_configs: Sequence[Path] = ()) -> None:
        self._linked_configs = linked_configs  # of projects that someone has added
        self.root = environment.runtime_root
        self._home = environment.runtime_home

    def usage(self, root: Path, name: str) -> Usage:
        mode = None
        if root == self.root:
            mode = Mode.CHAT if name.startswith(_CHAT_PREFIX) else Mode.SERVER
        project = self._linked.get(name) or self.projects.get(name)
        return Usage(self.root, mode, project)

    def knows(self, runtime_id: str, folders: list[Path]) -> bool:
        """Whether the runtime lists a project by this id, or has left its database in one of `folders`."""
        return runtime_id in self.projects or any(os.path.lexists(folder / "agent.db") for folder in folders)

    @cached_property
    def projects(self) -> dict[str, Project]:
        """By each of their two ids. Where ids collide, the project that was started last wins."""
        oldest_first = known_projects(self._home)[::-1]
        by_chat_id = {project.chat_id: project for project in oldest_first}
        return by_chat_id | {project.server_id: project for project in oldest_first}

    @cached_property
    def _linked(self) -> dict[str, Project]:
        """Only `start` lists a project, so one that is only chatted with must be linked by hand."""
        projects = [Project(agent_config.load(path).seed_id, path) for path in self._linked_configs]
        by_server_id = {project.server_id: project for project in projects if project.seed_id}
        return by_server_id | {project.chat_id: project for project in projects}

    def is_leftover(self, folder: Path) -> bool:
        """`chat` leaves a folder with only a database, under a seed's id that has no memory."""
        if not folder.name.startswith(_SEED_PREFIX) or folder.parent == self.root:
            return False
        names = [path.name for path in folder.glob("[!.]*")]
        only_database = "agent.db" in names and all(name.startswith("agent.db") for name in names)
        return only_database and clean_id(folder.name) not in self.projects


def clean_id(name: str) -> str:
    """The folder name that the runtime makes of an id."""
    return re.sub(r"[^A-Za-z0-9._]+", "-", name.strip()).strip("-")[:80] or "agent"


def known_projects(runtime_home: Path) -> list[Project]:
    """Running projects first, then the most recently started. A broken list counts as empty."""
    history = _read_json(runtime_home / "agent-history.json")
    started = [entry for entry in history if isinstance(entry, dict)] if isinstance(history, list) else []
    started.sort(key=lambda entry: str(entry.get("lastStarted", "")), reverse=True)
    daemons = runtime_home.glob("daemons/*/daemon.json") if files.stamp(f"{runtime_home}/daemons") else ()
    running = [_read_json(path) for path in sorted(daemons)]
    projects = []
    for entry in [*running, *started]:
        match entry:
            case {"seedId": str(seed_id), "configPath": str(given)} if given == printable(given):
                path = Path(given)
                if path.is_absolute():
                    projects.append(Project(seed_id, path if path.suffix == ".json" else path / CONFIG_NAME))
    return projects


def _read_json(path: Path) -> Any:
    try:
        contents = files.read(path)
        return jsontext.parse(decode(contents.data, path.name).text, path.name) if contents else None
    except Unreadable:
        return None
