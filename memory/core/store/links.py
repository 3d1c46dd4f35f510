"""Symbolic links are followed while they stay under a root, and no further."""

import os
from collections.abc import Iterable
from pathlib import Path

from memory.core.config.agent_config import CONFIG_NAME
from memory.core.errors import Unreadable
from memory.core.store.catalog import Location

_SECRET_FILES = (CONFIG_NAME, ".env")


def memory_target(location: Location) -> Path:
    return _without_secrets(location.memory_path, _follow(location.memory_path, location.environment.roots))


def config_target(location: Location) -> Path:
    return _follow(location.config_path, _config_folders(location))


def persona_target(location: Location) -> Path:
    path = location.persona_path
    return _without_secrets(path, _follow(path, _config_folders(location)))


def _config_folders(location: Location) -> list[Path]:
    outside = [Path(os.path.realpath(path.parent)) for path in location.usage.config_paths]
    return [*location.environment.roots, *outside]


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
    """Comparing two of these with `startswith` is ten times as fast as `Path.is_relative_to`."""
    return os.path.normcase(path).rstrip(os.sep) + os.sep


def _without_secrets(path: Path, target: Path) -> Path:
    if target.name in _SECRET_FILES:
        raise Unreadable(f"{path.name} is a link to {target.name}, which may hold secrets. Remove the link.")
    return target
