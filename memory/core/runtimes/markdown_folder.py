"""A folder of markdown notes, such as Cline's memory bank or Serena's memories."""

import os
from dataclasses import dataclass
from pathlib import Path

from memory.core import git
from memory.core.config.agent_config import Config
from memory.core.errors import InvalidInput
from memory.core.messages import short_path
from memory.core.projects import repository_of
from memory.core.runtimes.base import Candidate, Delivery, Reach, Runtime, SingleFile, is_plain_name
from memory.core.runtimes.rules_surveyor import is_rules_name
from memory.core.runtimes.runtime_config import real

_CLINE_FILES = ("activeContext.md", "projectbrief.md")
_MAIN_FILES = ("MEMORY.md", *_CLINE_FILES, "project_overview.md", "index.md", "README.md")


@dataclass(frozen=True)
class MarkdownFolder(SingleFile):
    """Its `path` is the file that was chosen as the main one when the folder was added."""

    name = "markdown-folder"
    title = "Markdown folder"
    loads_main = False

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if path.name == "memory-bank":
            return any((path / name).is_file() for name in _CLINE_FILES)
        folder = _notes_in(path)
        return folder.parts[-2:] == (".serena", "memories") and folder.is_dir()

    @classmethod
    def at(cls, path: Path) -> Runtime:
        folder = real(_notes_in(path))
        if real("~").is_relative_to(folder) or _has_a_checkout(folder):
            raise InvalidInput(
                f"Nothing was added, because {folder} is or contains a git checkout or a home folder. Name "
                "the folder that has only the notes, or name one file."
            )
        names = sorted(
            each.name for each in folder.glob("*.md") if is_plain_name(each.name) and each.is_file()
        )
        if not names:
            raise InvalidInput(f"{folder} has no markdown file yet. Create one, then add the folder.")
        main = folder / next((name for name in _MAIN_FILES if name in names), names[0])
        if is_rules_name(main.as_posix()) and (repository := repository_of(folder)):
            raise InvalidInput(
                f"{folder} has a project's rules, which git reviews. "
                f"Add {repository.top} with `--runtime rules`."
            )
        return cls(main, main)

    def is_memory_folder(self) -> bool:
        return not (real("~").is_relative_to(self.folder) or _has_a_checkout(self.folder))

    @property
    def on_demand_folder(self) -> Path:
        return self.folder

    @property
    def works_in(self) -> Path:
        return self.folder

    def candidate(self) -> Candidate:
        is_serenas = self.folder.parent.name == ".serena"
        folder = self.folder.parent if is_serenas else self.folder
        name = f"{folder.parent.name}/{folder.name}"
        return Candidate(self, name.lower(), name, short_path(self.folder))

    def delivery(self, memory: str, config: Config) -> Delivery:
        return Delivery(
            Reach.ON_DEMAND,
            "These files are read on demand. We know of no program that puts them in the prompt or limits "
            "their size.",
        )

    def check_config_writable(self) -> None:
        raise InvalidInput("A folder of markdown has no config, and nothing would read that setting.")


def _notes_in(path: Path) -> Path:
    return path / "memories" if path.name == ".serena" else path


def _has_a_checkout(folder: Path) -> bool:
    return any(git.is_checkout(Path(parent)) for parent, _, _ in os.walk(folder))
