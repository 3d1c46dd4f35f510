"""Where one memory of one agent is."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from memory.core import files
from memory.core.environment import Environment
from memory.core.errors import InvalidInput
from memory.core.names import checked_user
from memory.core.runtimes.base import Runtime
from memory.core.runtimes.cut_modes import View
from memory.core.store import dead_paths, shared, user_folders
from memory.core.store.mirrors import PROFILE_NAME, Profile


@dataclass(frozen=True)
class Stamps:
    """The stamps of a memory, and of the other files that its prompt depends on, at one moment."""

    values: tuple[files.Stamp | None, ...]
    settled: bool  # false if a file changed so recently that another change might not show


@dataclass(frozen=True)
class Location:
    """Where an agent's files are, or will be once they are written, and which memory is meant."""

    id: str
    root: Path  # `root` and `name` identify the agent. An added agent's root is its own path
    name: str  # the folder's name under the root, or an added agent's id
    runtime: Runtime
    memory: str
    environment: Environment  # as it was when the agent was found
    listed: bool = True  # false for an agent whose folder is gone
    title: str = ""  # `title` and `description` are set for an added agent
    description: str = ""
    profile: Profile | None = None  # for the copy of another machine's agent
    user: str | None = None  # the end user whose memory is meant

    @property
    def machine(self) -> str:
        """The name of the machine that the agent is synced from. Empty for a local agent."""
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

    @property
    def is_shared(self) -> bool:
        return isinstance(self.runtime, shared.SharedFile)

    @property
    def may_have_users(self) -> bool:
        """Only our own prompts support users and shared memories, and neither is synced."""
        return self.runtime.documented and not self.profile

    @property
    def dead_paths_file(self) -> Path | None:
        """None for a synced agent, whose profile has its dead paths, and for an agent with no project."""
        if self.profile or self.runtime.documented or self.is_shared:
            return None
        return dead_paths.file_of(self.environment, self.id)

    def of_user(self, user: str) -> "Location":
        if not self.may_have_users:
            kind = "synced from another machine" if self.profile else f"of the kind “{self.runtime.title}”"
            raise InvalidInput(f"{self.id} is {kind}, so it cannot have users. Leave the user out.")
        memory = user_folders.memory_name(checked_user(user))
        return replace(self, runtime=View.STANDARD.applied_to(self.runtime), memory=memory, user=user)

    def of_each_user(self) -> Iterator["Location"]:
        """The location of each user who has a folder. There may be very many."""
        for memory in user_folders.memory_names(self.folder) if self.may_have_users else ():
            if user := user_folders.user_of(self.folder, memory):
                yield self.of_user(user)

    def of(self, memory: str) -> "Location":
        """Another memory of the same agent. The caller has checked the name."""
        return self if memory == self.memory else replace(self, memory=memory, user=None)

    def of_each_memory(self) -> list["Location"]:
        """The location of each of the agent's own memories. Its users' memories are not included."""
        return [self.of(memory) for memory in self.runtime.memories()]

    def inputs(self, shared_names: Iterable[str] = ()) -> list[Path]:
        """The other files that this memory's prompt depends on. `shared_names` come from the config."""
        paths = [
            *self.runtime.inputs(self.memory),
            *(shared.path_of(self.environment, name) for name in shared_names),
        ]
        if self.profile:
            paths.append(self.folder / PROFILE_NAME)
        if dead_paths_file := self.dead_paths_file:
            paths.append(dead_paths_file)
        if self.user:
            paths.append(self.folder / self.runtime.main)
        return paths

    def stamps(self, shared_names: Iterable[str] = ()) -> Stamps:
        values = tuple(map(files.stamp, (self.memory_path, *self.inputs(shared_names))))
        return Stamps(values, settled=not any(stamp and stamp.recent for stamp in values))


def shared_location(environment: Environment, name: str) -> Location:
    """The location of a shared memory, whether or not it exists. The caller has checked the name."""
    path = shared.path_of(environment, name)
    runtime = shared.SharedFile(path, path)
    listed = os.path.lexists(path)
    return Location(f"{name}@{runtime.name}", path.parent, name, runtime, runtime.main, environment, listed)
