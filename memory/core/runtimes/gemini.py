"""Gemini CLI's private memory of a project: an index that it reads whole, and topics that it links to."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from memory.core import git
from memory.core.config.agent_config import Config
from memory.core.errors import InvalidInput
from memory.core.messages import short_path
from memory.core.runtimes.base import Candidate, Delivery, Reach, Runtime, orphaned
from memory.core.runtimes.runtime_config import folder_from, picked, real
from memory.core.runtimes.topics import WithTopics

_MARKER = ".project_root"  # beside the memory folder, with the path of the project
_OLDER_INDEX = "GEMINI.md"


@dataclass(frozen=True)
class Gemini(WithTopics):
    """Its `config_path` is the marker, since no setting switches this memory off or moves it."""

    name = "gemini"
    title = "Gemini CLI"
    release = "0.61.0"

    @classmethod
    def discover(cls) -> Iterator[Runtime]:
        folders = (each / "memory" for each in _project_folders())
        return (cls._in(folder) for folder in folders if any(folder.glob("[!.]*.md")))

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return _is_laid_out(path) or (_is_laid_out(path / "memory") and (path / "memory").is_dir())

    @classmethod
    def at(cls, path: Path) -> Runtime:
        """`path` is a memory folder, the one above that, or a project."""
        for folder in (path, path / "memory"):
            if _is_laid_out(folder):
                return cls._in(folder)
        known = [cls._in(each / "memory") for each in _project_folders()]
        for project in (path, git.project_of(path)):
            if found := next((each for each in known if each.project == project), None):
                return found
        if (named := cls._in(path)).is_memory_folder():
            return named
        raise InvalidInput(
            f"Gemini CLI keeps no memory for {path}. Run Gemini CLI there once, or name its memory folder. "
            "`wunderland-memory discover` lists the memory folders."
        )

    @classmethod
    def holding(cls, file: Path) -> Runtime:
        return cls._in(file.parent)

    @classmethod
    def _in(cls, folder: Path) -> "Gemini":
        return cls(real(folder) if _is_laid_out(folder) else folder, folder.parent / _MARKER)

    def is_in_its_place(self) -> bool:
        usual = self.config_path.with_name("memory")
        return _is_laid_out(usual) and self.folder == real(usual)

    @property
    def project(self) -> Path | None:
        return picked(self.config_path, str.strip, _as_path).value

    def candidate(self) -> Candidate:
        project = self.project
        name = project.name if project else self.folder.parent.name
        return Candidate(
            self, f"gemini-{name}", f"{self.title}: {name}", short_path(project) if project else ""
        )

    def index_inputs(self) -> list[Path]:
        return [self.config_path, *filter(None, [self.project])]

    def index_delivery(self) -> Delivery:
        if (project := self.project) and _is_gone(project):
            return orphaned(short_path(project))
        return Delivery(
            Reach.IN_PROMPT,
            "According to its source code, Gemini CLI loads all of this index when a session starts in the "
            "project. It also loads files that are imported with `@path`, which are not shown here.",
        )

    def inputs(self, memory: str) -> list[Path]:
        return [self.folder] if memory == _OLDER_INDEX else super().inputs(memory)

    def delivery(self, memory: str, config: Config) -> Delivery:
        if memory == _OLDER_INDEX and not os.path.lexists(self.folder / self.main):
            found = self.index_delivery()
            return replace(
                found, reason=f"{found.reason} Gemini CLI reads this file only while there is no {self.main}."
            )
        return super().delivery(memory, config)

    def check_config_writable(self) -> None:
        raise InvalidInput(f"{self.title} has no such setting for its memory.")


def _tmp() -> Path:
    return real(folder_from("GEMINI_CLI_HOME", "~") / ".gemini/tmp")


def _project_folders() -> list[Path]:
    return sorted(_tmp().glob("[!.]*"))


def _is_laid_out(folder: Path) -> bool:
    tmp = folder.parent.parent
    return folder.name == "memory" and (tmp.parts[-2:] == (".gemini", "tmp") or tmp == _tmp())


def _as_path(text: object) -> Path | None:
    return Path(text) if isinstance(text, str) and text.isprintable() and Path(text).is_absolute() else None


def _is_gone(folder: Path) -> bool:
    try:
        folder.stat()
    except OSError as error:  # a folder that we may not read can still exist
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
