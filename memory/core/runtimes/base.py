"""What every runtime's module provides: a `Runtime` for an agent, and a `Delivery` for each memory."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import ClassVar

from memory.core import git
from memory.core.config.agent_config import Config, Setting
from memory.core.errors import InvalidInput
from memory.core.markdown.layout import MARKDOWN, Layout
from memory.core.messages import short_path
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import Cut
from memory.core.runtimes.rules_survey import Survey, Surveyed
from memory.core.runtimes.size_limits import measured
from memory.core.text import Decoded

MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdc", ".mdx", ".txt")
NO_CONFIG = ".no-config"  # the config's name for an example, and for a copy of another machine's agent
# Windows refuses these signs, drops a dot or a space at the end, and takes these names for devices.
_NOT_ON_WINDOWS = re.compile(r'[<>:"|?*]|[. ]$|^(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$)', re.IGNORECASE)
_LONGEST_NAME = 240  # bytes, which leaves room for the names of our lock and staging files


class Reach(StrEnum):
    IN_PROMPT = "in_prompt"
    ON_DEMAND = "on_demand"  # the model reads it only if it asks for it
    NEVER = "never"
    ORPHANED = "orphaned"  # its project is gone, so no session starts there

    @property
    def is_lost(self) -> bool:
        """Whether the model cannot get the memory at all."""
        return self in (Reach.NEVER, Reach.ORPHANED)

    @property
    def is_injected(self) -> bool:
        """Whether it goes in the prompt. An orphan counts, since its project may only be hidden from us."""
        return self in (Reach.IN_PROMPT, Reach.ORPHANED)


@dataclass(frozen=True)
class Fault:
    """Something in a memory that its runtime cannot use. It becomes a finding."""

    line: int | None
    subject: str  # goes into the finding's key, and is not shown
    message: str


@dataclass(frozen=True)
class Remedy:
    """The one change to the config that would make a memory reach the model."""

    setting: Setting
    label: str


@dataclass(frozen=True)
class Delivery:
    """What a runtime does with one memory, given its current config. This base class delivers all of it."""

    reach: Reach
    reason: str  # for the page: what happens, and how we know
    warnings: tuple[str, ...] = ()
    remedy: Remedy | None = None
    limit: int = 0  # in the runtime's own unit, where its config decides that

    def cut(self, text: str, file: Decoded, budget: int, counter: TokenCounter) -> Cut:
        """`file` has the line ends that `text` would be saved with."""
        return measured(text, text, counter)

    def section(self, text: str, file: Decoded, budget: int, counter: TokenCounter) -> str:
        """The text that `cut` would give. A subclass may get it without counting tokens."""
        return self.cut(text, file, budget, counter).text

    def faults(self, text: str, cut: Cut) -> Iterable[Fault]:
        return ()

    def check_storable(self, text: str, before: str) -> None:
        """Raises if the runtime would stop working with this text."""


@dataclass(frozen=True)
class Candidate:
    """An agent that could be added."""

    runtime: "Runtime"
    id: str  # a suggestion, which is made safe and unique before it is used
    name: str
    description: str = ""


@dataclass(frozen=True)
class Runtime:
    """The program that builds one agent's prompt, with the place where it keeps that agent's files."""

    path: Path  # as it was added: the folder of the memories, unless `folder` says otherwise
    config_path: Path
    # Set for the copy of another machine's agent: what that machine found in its checkout.
    reported: Survey | None = field(default=None, kw_only=True, compare=False)

    name: ClassVar[str]  # as in `--runtime`
    title: ClassVar[str]
    release: ClassVar[str] = ""  # the version that this module describes
    layout: ClassVar[Layout] = MARKDOWN
    template: ClassVar[str] = ""
    fitting_advice: ClassVar[str] = ""  # where the text that does not fit belongs
    # Whether it has the documented budget, template, buffer and agent.config.json.
    documented: ClassVar[bool] = False
    loads_main: ClassVar[bool] = True  # false if even its main memory is read only on demand
    # Whether `recognises` goes by file names that other runtimes use too. If so, those are asked first.
    has_common_file_names: ClassVar[bool] = False
    holds_all_rules: ClassVar[bool] = False  # whether its memories are all the rules of one checkout
    do_not_call_in_templates = True  # so that a page can read these from the class

    @classmethod
    def discover(cls) -> Iterator["Runtime"]:
        """Its agents on this machine. No memory is read."""
        return iter(())

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """Whether a path surely belongs to this runtime, so that `--runtime` is not needed."""
        return False

    @classmethod
    def at(cls, path: Path) -> "Runtime":
        """The agent that a person means by a folder. That may be the parent of its memory folder."""
        raise NotImplementedError

    @classmethod
    def holding(cls, file: Path) -> "Runtime":
        """The agent that a memory file belongs to."""
        return cls.at(file.parent)

    def is_memory_folder(self) -> bool:
        """Whether `folder` really holds memories. A MEMORY.md in a checkout does not prove that."""
        has_a_memory = any(os.path.lexists(self.folder / name) for name in self.in_prompt)
        return (has_a_memory and not git.is_checkout(self.folder)) or self.is_in_its_place()

    def is_in_its_place(self) -> bool:
        """Whether the runtime's own layout or config says that it keeps memory in `folder`."""
        return self.documented

    def candidate(self) -> Candidate:
        return Candidate(self, f"{self.name}-{self.folder.name}", f"{self.title}: {self.folder.name}")

    @property
    def label(self) -> str:
        return f"{self.title} {self.release}".strip()

    @property
    def folder(self) -> Path:
        return self.path

    @property
    def project(self) -> Path | None:
        """The folder that the agent works in, if its memories are kept elsewhere."""
        return None

    @property
    def works_in(self) -> Path | None:
        """The folder whose git repository is the agent's project. Its memories may be stored elsewhere."""
        return self.project

    def moved_with(self, old_home: Path, home: Path) -> "Runtime":
        """This agent once its project has moved from one home folder to another. `path` has moved already."""
        return self

    @property
    def main(self) -> str:
        return "MEMORY.md"

    @property
    def in_prompt(self) -> tuple[str, ...]:
        """The memories that its prompt has a place for, in their order there."""
        return (self.main,)

    @property
    def on_demand_folder(self) -> Path | None:
        """Where any further markdown file is a memory too."""
        return None

    def memories(self) -> list[str]:
        """The main memory, and the others that have a file. A name is a path within `folder`."""
        names = [name for name in self.in_prompt if name != self.main and os.path.lexists(self.folder / name)]
        if self.on_demand_folder:
            found = (path.relative_to(self.folder).as_posix() for path in markdown_in(self.on_demand_folder))
            names += sorted(name for name in found if name not in self.in_prompt and self.may_have(name))
        return [self.main, *names]

    def may_have(self, name: str) -> bool:
        """Whether a file of this name would be a memory. No such name leaves the folder."""
        if name in self.in_prompt:
            return True
        *folders, file = name.split("/")
        return (
            self.on_demand_folder is not None
            and file.endswith(".md")
            and not any(folder.endswith(".md") for folder in folders)
            and all(map(is_plain_name, (*folders, file)))
            and self.folder.joinpath(name).is_relative_to(self.on_demand_folder)
        )

    def name_of(self, file: Path) -> str | None:
        """The name that a file has as one of these memories, if it is one."""
        name = file.relative_to(self.folder).as_posix() if file.is_relative_to(self.folder) else ""
        return name if self.may_have(name) else None

    def reads(self, memory: str) -> bool:
        """Whether the runtime reads this memory. If not, it counts as having no file, even if one exists."""
        return True

    @property
    def survey(self) -> Survey | None:
        """What `refresh` last found, if its files may be a project's rules."""
        return None

    def refresh(self) -> None:
        """Bring `survey` up to date. It may ask git, so keep it off a call's path, and out of locks."""

    def watched(self) -> list[Path]:
        """The folders in which a change may outdate `survey`."""
        return []

    def rules_file(self, memory: str) -> Surveyed | None:
        """What git has of this memory, if git reviews it. Then only a person on its machine may change it."""
        return None

    def instruction_files(self, config: Config) -> list[Path]:
        """The files that it puts in the prompt besides the memories, whether or not they exist."""
        return []

    def inputs(self, memory: str) -> list[Path]:
        """The other files and folders that `delivery` looks at for this memory."""
        return [self.config_path] if memory in self.in_prompt else []

    def delivery(self, memory: str, config: Config) -> Delivery:
        """`config` is the agent's agent.config.json, if the runtime is `documented`."""
        raise NotImplementedError

    def settings(self) -> dict[str, object]:
        """For a backup: the runtime's config, reduced to the keys that we read. Empty if defaults apply."""
        return {}

    def lock_for(self, file: Path) -> Path | None:
        """The lock file that the runtime itself takes before it writes, if it takes one."""
        return None

    def check_config_writable(self) -> None:
        raise InvalidInput(
            f"{self.title} would ignore that setting. Change its own settings in "
            f"{short_path(self.config_path)}, which Wunderland Memory only reads."
        )


@dataclass(frozen=True)
class SingleFile(Runtime):
    """The base of the runtimes that have no config, and whose `path` is their main memory's file."""

    @classmethod
    def holding(cls, file: Path) -> Runtime:
        return cls(file, file)

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def main(self) -> str:
        return self.path.name

    def is_in_its_place(self) -> bool:
        return True

    def inputs(self, memory: str) -> list[Path]:
        return []


def orphaned(project: str) -> Delivery:
    return Delivery(
        Reach.ORPHANED,
        f"This memory is orphaned: its project folder, {project}, is gone, so no session gets it. If the "
        "folder comes back, as when a disk is mounted again, this notice goes away.",
    )


def markdown_in(folder: Path) -> Iterator[Path]:
    """At any depth. Hidden files and folders are left out, and so are our lock and staging files."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if name.endswith(".md") and not name.startswith("."))


def is_plain_name(name: str) -> bool:
    """Whether it names one visible file or folder, and so cannot lead elsewhere."""
    if sys.platform == "win32" and _NOT_ON_WINDOWS.search(name):
        return False
    return (
        name.isprintable()
        and name[:1] not in ("", ".")
        and set(name).isdisjoint("/\\")
        and len(name.encode()) <= _LONGEST_NAME
    )
