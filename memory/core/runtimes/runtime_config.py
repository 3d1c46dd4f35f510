"""Reading another runtime's config. It holds secrets, so only what `pick` returns is kept or shown."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from memory.core import files
from memory.core.errors import Unreadable
from memory.core.messages import short_path
from memory.core.text import decode

_T = TypeVar("_T")


@dataclass(frozen=True)
class Picked(Generic[_T]):
    value: _T  # the defaults, if the config is missing or broken
    source: str  # a sentence for the page
    warnings: tuple[str, ...] = ()


def picked(path: Path, parse: Callable[[str], object], pick: Callable[[object], _T]) -> Picked[_T]:
    """The values that `pick` takes from a config file, cached.

    `parse` raises `ValueError` for a broken one.
    """
    stamp = files.stamp(path)
    if stamp is None or stamp.recent:
        return _read(path, parse, pick)
    return _read_once(path, parse, pick, stamp)


def positive(value: object) -> int | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and 1 <= value < 10**9:
        return int(value)
    return None


def folder_from(variable: str, default: str | Path) -> Path:
    return real(os.environ.get(variable, "").strip() or default)


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 - pathlib raises for ~nobody


@lru_cache(maxsize=64)
def _read_once(
    path: Path, parse: Callable[[str], object], pick: Callable[[object], Any], _: files.Stamp
) -> Picked[Any]:
    return _read(path, parse, pick)


def _read(path: Path, parse: Callable[[str], object], pick: Callable[[object], _T]) -> Picked[_T]:
    try:
        contents = files.read(path)
        if contents is None:
            return Picked(pick(None), f"There is no {short_path(path)}, so the default settings apply.")
        data = parse(decode(contents.data, path.name).text)
        return Picked(pick(data), f"The settings come from {short_path(path)}.")
    except (Unreadable, ValueError, RecursionError):  # a parser's message could quote a secret
        warning = (
            f"{short_path(path)} cannot be read, so the default settings are assumed. Fix it in a text "
            "editor."
        )
        return Picked(pick(None), "", (warning,))
