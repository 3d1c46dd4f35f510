"""Backs up and restores the config keys that we read, and files such as PERSONA.md that shape a prompt.

A config may hold secrets, so its other keys are never archived, and a restore leaves them as they are.
"""

import json
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from memory.core import files
from memory.core.config import agent_config
from memory.core.errors import Unreadable, WunderlandError
from memory.core.runtimes.base import Runtime
from memory.core.runtimes.standard import PERSONA_NAME
from memory.core.store import links
from memory.core.store.location import Location


@dataclass(frozen=True)
class ArchivedConfig:
    agent: Location
    settings: dict[str, Any]

    @classmethod
    def checked(cls, agent: Location, given: object) -> "ArchivedConfig":
        """Validate archived settings as a config on disk is validated, so an archive can set no other key."""
        if agent.runtime.documented:
            return cls(agent, agent_config.settings_in(given))
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, agent.config_path.name)
            path.write_text(json.dumps(given))
            return cls(agent, replace(agent.runtime, config_path=path).settings())

    @property
    def is_in_the_way(self) -> bool:
        """Whether `restore` would change an existing config file."""
        runtime = self.agent.runtime
        try:
            runtime.check_config_writable()
            return runtime.config_path.exists() and settings_of(runtime) != self.settings
        except WunderlandError:
            return False

    def restore(self) -> list[str]:
        """Write the settings, or return a note on why not.

        Another runtime's existing config is never edited.
        """
        runtime = self.agent.runtime
        path = runtime.config_path
        wanted = json.dumps(self.settings, ensure_ascii=False)
        try:
            if settings_of(runtime) == self.settings:
                return []
            if not runtime.documented and files.stamp(path) is None:
                with files.locked(path):
                    files.replace(path, f"{json.dumps(self.settings, indent=2)}\n".encode(), new_mode=0o600)
            elif runtime.documented:
                runtime.check_config_writable()
                agent_config.set_settings(path, self.settings)
            else:
                return [f"{path} belongs to {runtime.title}, so it was not changed. The backup has {wanted}."]
        except WunderlandError as error:
            return [f"The settings of {self.agent.id} were not restored. {error} The backup has {wanted}."]
        return []


def settings_of(runtime: Runtime) -> dict[str, Any]:
    """Raises `Unreadable` for a broken agent.config.json."""
    return agent_config.settings_at(runtime.config_path) if runtime.documented else runtime.settings()


def companions_of(agent: Location) -> dict[str, Path]:
    """The markdown files, by name, that are not memories but affect what the prompt has."""
    runtime = agent.runtime
    inputs = (path for memory in runtime.in_prompt for path in runtime.inputs(memory))
    return {path.name: path for path in inputs if path.suffix == ".md" and not runtime.name_of(path)}


def companion_target(agent: Location, name: str) -> Path:
    """The path of a companion file. Raises `Unreadable` for a link, which could lead to any file."""
    if name == PERSONA_NAME:
        return links.persona_target(agent)
    path = companions_of(agent)[name]
    if path.is_symlink():
        raise Unreadable(f"{path} is a link. Replace it with the file itself.")
    return path
