"""The agents that were added from outside the roots. The list is a file, as the library has no database."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

from memory.core import files
from memory.core.environment import Environment, environment
from memory.core.errors import InvalidInput, Unreadable
from memory.core.runtimes.base import Runtime
from memory.core.runtimes.registry import runtime_named
from memory.core.text import printable

FILE_NAME = "added-agents.json"


@dataclass(frozen=True)
class Added:
    id: str
    runtime: str
    path: str
    config_path: str  # stored, since the server may lack the environment variables that led to it
    name: str = ""
    description: str = ""
    with_root: str = ""  # for an example agent, the root that must be in use for it to be listed
    checked: bool = False  # whether `add` checked that this is a memory folder. Older releases did not

    @property
    def bound_runtime(self) -> Runtime:
        return runtime_named(self.runtime)(Path(self.path), Path(self.config_path))

    @property
    def problem(self) -> str:
        """Why this agent's files are not read. Empty if they are."""
        runtime = self.bound_runtime
        if self.checked or not os.path.isdir(runtime.folder) or runtime.is_memory_folder():  # noqa: PTH112
            return ""
        return (
            f"The agent “{self.id}” is no longer read, changed or synced, because {self.path} is not a "
            f"memory folder of {runtime.title}. To replace the agent, run `wunderland-memory add --runtime "
            f"{self.runtime}` with its memory folder or its project. Or remove the agent from {_path()}."
        )

    @property
    def place(self) -> tuple[Path, str]:
        """The agent's root and name. A standard agent's folder has the same place whether added or found."""
        path = Path(self.path)
        return (path.parent, path.name) if runtime_named(self.runtime).documented else (path, self.id)


def load(settings: Environment | None = None) -> tuple[Added, ...]:
    """Raises `Unreadable` if the file is damaged."""
    path = (settings or environment()).data_dir / FILE_NAME
    stamp = files.stamp(path)
    if stamp is None:
        return ()
    return _read(path) if stamp.recent else _read_once(path, stamp)


@contextmanager
def changing() -> Iterator[list[Added]]:
    """Lock the list, yield it for the block to change, and save it if it changed."""
    path = _path()
    with files.locked(path):
        before = _read(path)
        entries = list(before)
        yield entries
        if tuple(entries) != before:
            files.replace(path, dumped(entries), new_mode=0o600)


def dumped(entries: list[Added]) -> bytes:
    return json.dumps([asdict(entry) for entry in entries], indent=2, ensure_ascii=False).encode() + b"\n"


def parsed(data: bytes) -> tuple[Added, ...]:
    """Raises `ValueError` for anything but a list as `dumped` writes it."""
    try:
        entries = tuple(Added(**fields) for fields in json.loads(data))
        for entry in entries:
            runtime_named(entry.runtime)
            texts = (value for name, value in asdict(entry).items() if name != "checked")
            is_text = all(printable(value) == value for value in texts)
            if not (is_text and entry.id and "/" not in entry.id and Path(entry.path).is_absolute()):
                raise ValueError(entry.id)
    except (TypeError, InvalidInput, RecursionError) as error:
        raise ValueError("not a list of agents") from error
    return entries


def _path() -> Path:
    return environment().data_dir / FILE_NAME


@lru_cache(maxsize=2)
def _read_once(path: Path, _: files.Stamp) -> tuple[Added, ...]:
    return _read(path)


def _read(path: Path) -> tuple[Added, ...]:
    contents = files.read(path)
    try:
        return parsed(contents.data) if contents else ()
    except ValueError:
        raise Unreadable(
            f"{path} is damaged or from a newer release, so the added agents are not listed. Fix the file, "
            "or delete it and add the agents again under the same ids."
        ) from None
