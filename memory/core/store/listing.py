"""The folders in a root. A listing is kept until the root changes."""

import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from memory.core import files
from memory.core.runtimes.projects import clean_id

_UNUSABLE_NAME = re.compile("[\x00-\x1f\ud800-\udfff]")


@dataclass(frozen=True)
class Listing:
    names: frozenset[str]
    by_runtime_id: dict[str, str]  # folders that the runtime knows by another name
    problem: str = ""
    readable: bool = True


def listing_of(root: Path) -> Listing:
    stamp = files.stamp(root)
    return _list(root) if stamp is None or stamp.recent else _list_once(root, stamp)


@lru_cache(maxsize=2_000)
def _list_once(root: Path, _: files.Stamp) -> Listing:
    """The stamp is only a cache key: adding or removing a folder changes it."""
    return _list(root)


def _list(root: Path) -> Listing:
    try:
        with os.scandir(root) as entries:
            names = {entry.name for entry in entries if not entry.name.startswith(".") and _is_folder(entry)}
    except FileNotFoundError:
        names = set()
    except OSError as error:
        problem = f"{root} cannot be listed: {error.strerror}. Check it, or set WUNDERLAND_AGENTS_DIR."
        return Listing(frozenset(), {}, problem, readable=False)
    unusable = set(filter(_UNUSABLE_NAME.search, names))
    names -= unusable
    problem = f"{root} has a folder whose name is not text: {min(unusable)!a}. Rename it." if unusable else ""
    aliases = {cleaned: name for name in names if (cleaned := clean_id(name)) != name}
    return Listing(frozenset(names), aliases, problem)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False
