"""Lists the folders in a root. A listing is cached until the root changes."""

import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from memory.core import files
from memory.core.runtimes.wunderland_projects import clean_id

_UNUSABLE_NAME = re.compile("[\x00-\x1f\ud800-\udfff]")


@dataclass(frozen=True)
class Listing:
    names: frozenset[str]
    by_runtime_id: dict[str, str]  # folders that the runtime knows by another name
    problem: str = ""
    readable: bool = True


_EMPTY = Listing(frozenset(), {})


@dataclass
class _Latest:
    """One root's cached listing, and the root's stamp at that time unless the stamp was too recent."""

    found: tuple[files.Stamp | None, Listing] = (None, _EMPTY)


@lru_cache(maxsize=2_000)
def _latest(_root: Path) -> _Latest:
    return _Latest()


def listing_of(root: Path) -> Listing:
    """The folders in a root. Adding or removing one changes the root's stamp, which invalidates the cache."""
    latest = _latest(root)
    listed_at, listing = latest.found
    stamp = files.stamp(root)
    if stamp is None or stamp != listed_at:
        trusted_stamp = None if stamp is None or stamp.recent else stamp
        listing = _list(root, listing)
        latest.found = trusted_stamp, listing
    return listing


def _list(root: Path, before: Listing) -> Listing:
    """List the root again. Only the names that were not in `before` are checked."""
    try:
        with os.scandir(root) as entries:
            names = {entry.name for entry in entries if not entry.name.startswith(".") and _is_folder(entry)}
    except FileNotFoundError:
        names = set()
    except OSError as error:
        problem = f"{root} cannot be listed: {error.strerror}. Check it, or set WUNDERLAND_AGENTS_DIR."
        return Listing(frozenset(), {}, problem, readable=False)
    unusable = set(filter(_UNUSABLE_NAME.search, names - before.names))
    names -= unusable
    problem = f"{root} has a folder whose name is not text: {min(unusable)!a}. Rename it." if unusable else ""
    if names == before.names and problem == before.problem:
        return before
    kept = before if before.names <= names else _EMPTY  # a removed folder may have shadowed an alias
    aliases = {cleaned: name for name in names - kept.names if (cleaned := clean_id(name)) != name}
    return Listing(frozenset(names), aliases | kept.by_runtime_id, problem)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False
