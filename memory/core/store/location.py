"""Where one memory of one agent is."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from memory.core import files
from memory.core.environment import Environment
from memory.core.runtimes.base import Runtime
from memory.core.store.mirrors import PROFILE_NAME, Profile


@dataclass(frozen=True)
class Stamps:
    """The stamps of a memory, and of the files that its cut depends on, at one moment."""

    values: tuple[files.Stamp | None, ...]
    settled: bool  # false if a file was so fresh that a second change might leave its stamp the same


@dataclass(frozen=True)
class Location:
    """Where an agent's files are, or will be once they are written, and which memory is meant."""

    id: str
    root: Path  # with `name`, this tells one agent from all others. An added agent's is its own path
    name: str  # of the folder under the root. An added agent's is its id
    runtime: Runtime
    memory: str
    environment: Environment  # as it was when the agent was found
    listed: bool = True  # false for an agent whose folder is gone
    title: str = ""  # these two are given when an agent is added
    description: str = ""
    profile: Profile | None = None  # for the copy of another machine's agent

    @property
    def machine(self) -> str:
        """Empty for an agent on this one."""
        return self.root.name if self.profile else ""

    @property
    def folder(self) -> Path:
        return self.runtime.folder

    @property
    def config_path(self) -> Path:
        return self.runtime.config_path

    @cached_property
    def memory_path(self) -> Path:
        return self.folder / self.memory

    @property
    def is_main(self) -> bool:
        return self.memory == self.runtime.main

    def of(self, memory: str) -> "Location":
        """Another memory of the same agent. The caller has checked the name."""
        return self if memory == self.memory else replace(self, memory=memory)

    def of_each_memory(self) -> list["Location"]:
        return [self.of(memory) for memory in self.runtime.memories()]

    def stamps(self) -> Stamps:
        profile = [self.folder / PROFILE_NAME] if self.profile else []
        values = tuple(map(files.stamp, (self.memory_path, *self.runtime.inputs(self.memory), *profile)))
        return Stamps(values, settled=not any(stamp and stamp.recent for stamp in values))
