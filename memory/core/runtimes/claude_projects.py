"""Which folder one of Claude Code's slugs stands for, also when that folder is gone.

A slug is a path with "-" for each character that is not a letter or a digit, so it cannot be reversed.
"""

import json
import os
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from memory.core import files, git
from memory.core.config.jsontext import value_at
from memory.core.projects import repository_of
from memory.core.runtimes.runtime_config import picked

SLUG = re.compile(r"(\w-)?-[A-Za-z0-9-]*")

_HOME_IN_SLUG = re.compile(r"^(\w-)?-(home|Users)-[^-]+-")
_LONGEST_SLUG = 200  # a longer one is shortened, and no longer spells its path


@dataclass(frozen=True)
class Place:
    name: str
    path: Path | None = None  # never a guess, since it decides what `sync --under` sends
    gone: bool = False
    repository: Path | None = None  # for one that is gone: the checkout that it was in, or a worktree of
    watched: tuple[Path, ...] = ()  # one of these changes when the folder goes or comes back


@dataclass
class _Latest:
    found: tuple[Place, list[files.Stamp | None]] | None = None


def slug_of(path: Path) -> str:
    composed = unicodedata.normalize("NFC", str(path))
    return re.sub("[^A-Za-z0-9]", lambda other: "-" * (2 if ord(other[0]) > 0xFFFF else 1), composed)


def place_of(slug: str, home: Path) -> Place:
    """`home` is Claude Code's. The search is repeated only when one of the watched folders has changed."""
    latest = _latest(slug, home)
    if latest.found:
        place, stamps = latest.found
        if place.path and not place.gone and os.path.isdir(place.path):  # noqa: PTH112 - pathlib may raise
            return place
        if stamps == [*map(files.stamp, place.watched)] and not any(each and each.recent for each in stamps):
            return place
    place = _search(slug, home)
    latest.found = place, [*map(files.stamp, place.watched)]
    return place


def projects_of(home: Path) -> list[Path]:
    """The folders in which Claude Code has been run, and which still exist."""
    slugs = (each.name for each in sorted(home.glob("projects/*")) if SLUG.fullmatch(each.name))
    places = (place_of(slug, home) for slug in slugs)
    return [place.path for place in places if place.path and not place.gone]


@lru_cache(maxsize=5_000)
def _latest(_slug: str, _home: Path) -> _Latest:
    return _Latest()


def _search(slug: str, home: Path) -> Place:
    """Walk down from the root, into each folder whose slug is a prefix of this one."""
    on_the_way = [Path(f"{slug[0]}:/" if os.name == "nt" else "/")]
    is_sure = len(slug) <= _LONGEST_SLUG
    for folder in on_the_way:
        if slug_of(folder) == slug:
            return Place(folder.name or "root", folder, watched=(folder,))
        try:
            children = (each for each in folder.iterdir() if f"{slug}-".startswith(f"{slug_of(each)}-"))
            on_the_way += sorted(filter(Path.is_dir, children))
        except OSError:  # the project may be in a folder that we cannot list
            is_sure = False
    parents = {each.parent for each in on_the_way[1:]}
    ends = [each for each in on_the_way if each not in parents]
    watched = (*ends, *(each.parent for each in ends))  # "shop-fix" may come back in "shop", or beside it
    nearest = max(on_the_way, key=lambda each: len(str(each)))
    listed = _listed_projects(home)
    path, repository = _trace(slug, nearest, listed, on_the_way)
    if path and os.path.isdir(path):  # noqa: PTH112 - pathlib raises if it may not look
        return Place(path.name, path, watched=(path,))
    if path:
        name = path.name
    elif len(nearest.parts) <= 2:
        name = _HOME_IN_SLUG.sub("", slug).strip("-")
    else:
        # After a checkout's name, a hyphen is more likely than a slash, as in "shop-old".
        start = nearest.parent if git.is_checkout(nearest) else nearest
        name = slug[len(slug_of(start)) :].strip("-")
    if repository and repository.name not in name:
        name = f"{repository.name}/{name}"
    return Place(name, path, is_sure, repository, watched)


def _trace(
    slug: str, nearest: Path, listed: tuple[Path, ...], on_the_way: list[Path]
) -> tuple[Path | None, Path | None]:
    """The path that a missing folder had, and the checkout that it belonged to, as far as they are known."""
    for checkout in dict.fromkeys([*on_the_way, *listed]):
        for worktree in git.worktrees_of(checkout):
            if slug_of(worktree) == slug:
                return worktree, checkout
    path = next((each for each in listed if slug_of(each) == slug), None)
    rest = slug[len(slug_of(nearest)) + 1 :]
    # Below a checkout's top, or in a hidden folder there such as .claude, it cannot have been a sibling.
    if path is None and repository_of(nearest) and (not git.is_checkout(nearest) or rest.startswith("-")):
        path = nearest / rest.removeprefix("-").removeprefix("claude-").removeprefix("worktrees-")
    repository = repository_of(path)
    return path, repository.main_worktree if repository else None


def _listed_projects(home: Path) -> tuple[Path, ...]:
    """Claude Code's list of projects. It is beside its home folder, or inside if CLAUDE_CONFIG_DIR is set."""
    lists = (folder / ".claude.json" for folder in (home, home.parent))
    return tuple(path for each in lists for path in picked(each, json.loads, _project_paths).value)


def _project_paths(data: object) -> tuple[Path, ...]:
    projects = value_at(data, "projects")
    paths = (Path(name) for name in projects if name.isprintable()) if isinstance(projects, dict) else ()
    return tuple(path for path in paths if path.is_absolute())
