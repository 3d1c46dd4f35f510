"""References to a path that the repository once had and no longer has, and links and imports to nothing.

A path that is merely missing may be an example or a generated file, so in doubt there is no finding.
`check` and `of_agent` ask git, and run where the working tree is. `findings` only looks their answer up.
"""

import os
import posixpath
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from memory.core import files, git_history, limits
from memory.core.caches import holds_text
from memory.core.errors import Unreadable
from memory.core.findings import references
from memory.core.findings.kinds import Finding, FindingKind
from memory.core.findings.references import Reference
from memory.core.findings.secrets import masked
from memory.core.git import Repository
from memory.core.git_history import Fate, GitFailed, History
from memory.core.messages import quoted, shorten
from memory.core.projects import repository_of
from memory.core.runtimes.base import MARKDOWN_SUFFIXES
from memory.core.store import dead_paths
from memory.core.store.dead_paths import DeadPaths
from memory.core.store.location import Location
from memory.core.text import decode, printable

_SHORT_COMMIT = 10
_ANY_FILE = "any-file"


@dataclass
class Checked:
    dead: DeadPaths = field(default_factory=dict)
    absent: list[Path] = field(default_factory=list)  # if one of these appears, `dead` is out of date
    has_unknown_paths: bool = False  # missing ones, of which the history says nothing


def findings(memory: str, text: str, dead: DeadPaths, reported: Container[str] = ()) -> Iterator[Finding]:
    """`reported` has the paths that another finding is about already."""
    found = references.in_text(text) if dead else []
    named = {(each.line, posixpath.normpath(each.path)) for each in found}
    for number, path, _ in found:
        fate = dead.get(dead_paths.key(memory, path))
        # A line that has the new name too is about the rename, in whatever language.
        if fate is None or path in reported or (number, fate.new_name) in named:
            continue
        name = quoted(masked(path))
        if fate.new_name:
            message = f"{name} was renamed to “{fate.new_name}” in commit {fate.commit}. Use the new name."
        else:
            problem = f"was removed in commit {fate.commit}" if fate.commit else "does not exist"
            message = f"{name} {problem}. Correct or remove the reference."
        yield Finding.about(FindingKind.DEAD_REFERENCE, number, path, message)


def of_agent(location: Location) -> DeadPaths:
    """While neither its memories nor its repository change, this only looks at their stamps."""
    repository = repository_of(location.runtime.works_in)
    if repository is None:
        return {}
    memories = tuple((each.memory, files.stamp(each.memory_path)) for each in location.of_each_memory())
    state = location.folder, location.runtime.works_in, memories, repository.stamp()
    last = _last_check(location.runtime.path)
    checked = last.get(state)
    if checked is None or any(map(_is_there, checked.absent)):
        texts = {name: _text_of(location.folder / name) for name, _ in memories}
        try:
            checked = check(repository, location, texts)
        except GitFailed:
            checked = Checked()
        last.clear()
        last[state] = checked
    return checked.dead


def check(repository: Repository, location: Location, texts: dict[str, str]) -> Checked:
    """`texts` are some of the agent's memories, by name. Raises `GitFailed`."""
    top = Path(os.path.realpath(repository.top))
    works_in = _within(top, location.runtime.works_in or top) or ""
    checked = Checked()
    missing = []
    for memory, text in texts.items():
        folder = (location.folder / memory).parent
        own_folder = _within(top, folder)
        bases = list(dict.fromkeys(each for each in (own_folder, works_in, "") if each is not None))
        for reference in dict.fromkeys(each._replace(line=0) for each in references.in_text(text)):
            meanings = _meanings(reference, top, bases)
            places = [folder / reference.path.lstrip("/"), *(top / each for each in meanings)]
            if meanings and not any(map(_is_there, places)):
                missing.append((memory, own_folder, reference, meanings, places))
    if not missing:
        return checked

    history = git_history.of_head(repository)
    default_branch = git_history.of_default_branch(repository)
    dead = []
    for memory, own_folder, reference, meanings, places in missing:
        # A file that is committed changes with the branch. Any other has to be right for the default one too.
        is_committed = own_folder is not None and history.has(posixpath.join(own_folder, Path(memory).name))
        branches = {history} if is_committed else {history, default_branch or history}
        # A link in the repository starts from its file. A mention may start from any folder.
        is_exact = reference.is_link and own_folder is not None and not reference.path.startswith("/")
        if any(_has(branch, meanings, is_exact=is_exact) for branch in branches):
            continue
        fate = next(filter(None, map(history.fate, meanings)), None)
        if fate is None and not (is_exact and _names_a_file(reference.path, meanings[0], history)):
            checked.has_unknown_paths = True
            continue
        dead.append((dead_paths.key(memory, reference.path), fate or Fate(), meanings, places))

    ignored = _ignored(repository, [path for _, _, meanings, _ in dead for path in meanings])
    for key, fate, meanings, places in dead:
        if ignored.isdisjoint(meanings) and len(checked.dead) < dead_paths.MOST:
            checked.dead[key] = Fate(fate.commit[:_SHORT_COMMIT], shorten(printable(fate.new_name), 300))
            checked.absent += places
    return checked


@holds_text
@lru_cache(maxsize=limits.ADDED_AGENTS)
def _last_check(agent: Path) -> dict[object, Checked]:
    """The agent's last check, keyed by the stamps of what was checked. The caller fills it."""
    return {}


def _text_of(path: Path) -> str:
    try:
        contents = files.read(path)
        return decode(contents.data, path.name).text if contents else ""
    except Unreadable:
        return ""


def _is_there(path: Path) -> bool:
    """An empty folder counts as missing, since deleting its last file may have left it behind."""
    try:
        with os.scandir(path) as entries:
            return any(entries)
    except (OSError, ValueError):
        return os.path.lexists(path)


def _within(top: Path, path: Path) -> str | None:
    """A path from the top of the repository, which is itself "". None if it is elsewhere."""
    real = Path(os.path.realpath(path))
    return "/".join(real.relative_to(top).parts) if real.is_relative_to(top) else None


def _meanings(reference: Reference, top: Path, bases: list[str]) -> list[str]:
    """The paths in the repository that it may mean, the likeliest first. Empty if it may lead elsewhere."""
    path = reference.path
    if path.startswith("/") and reference.is_link and not Path(path).is_relative_to(top):
        path, bases = path.lstrip("/"), [""]
    elif path.startswith(("/", "~/")):
        inside = _within(top, Path.home() / path.removeprefix("~/"))
        return [inside] if inside else []
    meanings = [posixpath.normpath(posixpath.join(base, path)) for base in bases]
    inside_only = [each for each in meanings if each.partition("/")[0] not in (".", "..", ".git")]
    return inside_only if meanings[0] in inside_only else []


def _has(branch: History, meanings: list[str], *, is_exact: bool) -> bool:
    return any(branch.has(path) or (not is_exact and branch.has_one_ending_in(path)) for path in meanings)


def _names_a_file(written: str, path: str, history: History) -> bool:
    """False for a placeholder, a web page, or an address with no scheme, such as `example.com/a.md`."""
    first, slash, _ = written.lstrip("./").partition("/")
    if slash and history.has(posixpath.dirname(path)):
        suffix = posixpath.splitext(path)[1].removeprefix(".")
        return suffix.isalnum() and suffix != "html"
    is_elsewhere = bool(slash) and ("." in first or first == "path")
    return path.lower().endswith(MARKDOWN_SUFFIXES) and not is_elsewhere


def _ignored(repository: Repository, paths: list[str]) -> set[str]:
    # git refuses to answer at all if one of the paths is behind a symbolic link. Those count as ignored.
    top = repository.top
    linked = {path for path in paths if any((top / each).is_symlink() for each in Path(path).parents[:-1])}
    asked = [path for path in paths if path not in linked]
    if not asked:
        return linked
    # A pattern such as `build/` matches no missing path, but it does match a file in there.
    asked += [f"{path}/{_ANY_FILE}" for path in asked]
    listed = "".join(f"./{path}\0" for path in asked)
    answer = repository.ask("check-ignore", "--no-index", "--stdin", "-z", stdin=listed, ok=(0, 1))
    if answer is None:
        raise GitFailed
    return linked | {path.removeprefix("./").removesuffix(f"/{_ANY_FILE}") for path in answer.split("\0")}
