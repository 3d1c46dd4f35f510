"""Shared memories: one file each, in a hidden folder of the first root."""

import os
from dataclasses import dataclass
from pathlib import Path

from memory.core.config.agent_config import Config
from memory.core.environment import Environment
from memory.core.errors import InvalidInput
from memory.core.names import is_safe_name
from memory.core.runtimes.base import Delivery, Reach, SingleFile

FOLDER = ".shared"


@dataclass(frozen=True)
class SharedFile(SingleFile):
    """The runtime of a shared memory. It lets one have a history, a policy and roles, as an agent does."""

    name = "shared"
    title = "Shared memory"

    def delivery(self, memory: str, config: Config) -> Delivery:
        return Delivery(Reach.IN_PROMPT, "")

    def check_config_writable(self) -> None:
        raise InvalidInput(
            "A shared memory has no config. Change the config of an agent that it is attached to."
        )


def folder_of(environment: Environment) -> Path:
    return environment.roots[0] / FOLDER


def path_of(environment: Environment, name: str) -> Path:
    """The caller has checked the name."""
    return folder_of(environment) / f"{name}.md"


def names_in(environment: Environment) -> list[str]:
    try:
        found = os.listdir(folder_of(environment))  # noqa: PTH208
    except OSError:
        return []
    return sorted(filter(is_safe_name, (file.removesuffix(".md") for file in found if file.endswith(".md"))))
