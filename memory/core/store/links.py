"""Symbolic links are followed while they stay under a root, and no further."""

import os
from collections.abc import Iterable
from pathlib import Path

from memory.core.config.agent_config import CONFIG_NAME
from memory.core.errors import Unreadable
from memory.core.store.catalog import Location

_SECRET_FILES = (CONFIG_NAME, ".env")


def memory_target(location: Location) -> Path:
    return _without_secrets(location.memory_path, _follow(location.memory_path, location.settings.roots))


def config_target(location: Location) -> Path:
    return _follow(location.config_path, _with_project_folder(location))


def persona_target(location: Location) -> Path:
    path = location.persona_path
    return _without_secrets(path, _follow(path, _with_project_folder(location)))


def _with_project_folder(location: Location) -> list[Path]:
    """The runtime's own list vouches for a project folder, wherever it is."""
    project = [Path(os.path.realpath(location.project.config_path.parent))] if location.project else []
    return [*location.settings.roots, *project]


def _follow(path: Path, folders: Iterable[Path]) -> Path:
    real = os.path.realpath(path)
    target = path if real == str(path) else Path(real)
    if not any(_as_prefix(real).startswith(_as_prefix(folder)) for folder in folders):
        raise Unreadable(
            f"{path.name} is reached through a link that leaves the roots, so it is neither read nor "
            f"written. Move it under a root, or add {target.parent.parent} to WUNDERLAND_AGENTS_DIR."
        )
    return target


def _as_prefix(path: str | Path) -> str:
    """Comparing these is `Path.is_relative_to`, at a tenth of its cost."""
    return os.path.normcase(path).rstrip(os.sep) + os.sep


def _without_secrets(path: Path, target: Path) -> Path:
    if target.name in _SECRET_FILES:
        raise Unreadable(f"{path.name} is a link to {target.name}, which may hold secrets. Remove the link.")
    return target
