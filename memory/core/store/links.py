"""Follows symbolic links, but only to files under a root or in an added agent's folder."""

import os
from collections.abc import Iterable
from pathlib import Path

from memory.core.config.agent_config import CONFIG_NAME
from memory.core.errors import Unreadable
from memory.core.runtimes.base import MARKDOWN_SUFFIXES
from memory.core.runtimes.standard import PERSONA_NAME, Standard
from memory.core.store.location import Location
from memory.core.text import printable

_SECRET_FILES = (CONFIG_NAME, ".env")


def memory_target(location: Location) -> Path:
    path = location.memory_path
    if location.runtime.documented:
        return _without_secrets(path, _follow(path, _roots(location)))
    return _markdown_within(location.folder, path, location.memory)


def _markdown_within(folder: Path, path: Path, name: str) -> Path:
    target = Path(os.path.realpath(path))
    if not target.is_relative_to(folder) or target.suffix.lower() not in MARKDOWN_SUFFIXES:
        raise Unreadable(
            f"{name} is a link to something other than a markdown file in {folder}, "
            "so it is neither read nor written. Replace the link with the file, or add that file by itself."
        )
    return target


def leads_to(location: Location) -> str:
    """The real path of a memory that is reached through a link. Empty if there is no link."""
    real = os.path.realpath(location.memory_path)
    return "" if real == str(location.memory_path) else printable(real)


def config_target(location: Location) -> Path:
    return _follow(location.config_path, _config_folders(location))


def persona_target(location: Location) -> Path:
    return instructions_target(location, location.config_path.with_name(PERSONA_NAME))


def instructions_target(location: Location, path: Path) -> Path:
    if location.runtime.documented:
        return _without_secrets(path, _follow(path, _config_folders(location)))
    return _markdown_within(Path(os.path.realpath(path.parent)), path, path.name)


def _roots(location: Location) -> tuple[Path, ...]:
    """The folders that a link may lead into. A linked project's agent may be outside the roots in use."""
    roots = location.environment.roots
    return roots if location.root in roots else (*roots, location.folder)


def _config_folders(location: Location) -> list[Path]:
    usage = location.runtime.usage if isinstance(location.runtime, Standard) else None
    outside = [Path(os.path.realpath(path.parent)) for path in (usage.config_paths if usage else ())]
    return [*_roots(location), *outside]


def _follow(path: Path, folders: Iterable[Path]) -> Path:
    real = os.path.realpath(path)
    target = path if real == str(path) else Path(real)
    if not any(_as_prefix(real).startswith(_as_prefix(folder)) for folder in folders):
        raise Unreadable(
            f"{path.name} is reached through a link that leads outside the agents' folders, so it is "
            f"neither read nor written. Move it into one of them, or add {target.parent.parent} to "
            "WUNDERLAND_AGENTS_DIR."
        )
    return target


def _as_prefix(path: str | Path) -> str:
    """Comparing two of these with `startswith` is ten times as fast as `Path.is_relative_to`."""
    return os.path.normcase(path).rstrip(os.sep) + os.sep


def _without_secrets(path: Path, target: Path) -> Path:
    if target.name in _SECRET_FILES:
        raise Unreadable(f"{path.name} is a link to {target.name}, which may hold secrets. Remove the link.")
    return target
