"""Finding agents under the roots. An id is looked up in a listing, never joined to a path."""

import os
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from rapidfuzz import fuzz, process

from memory.core import files, limits
from memory.core.config.agent_config import CONFIG_NAME
from memory.core.environment import Environment, environment
from memory.core.errors import AlreadyExists, Ambiguous, InvalidInput, NotFound
from memory.core.messages import quoted
from memory.core.runtimes.wunderland_folders import Registry, Usage, clean_id

MEMORY_NAME = "working-memory.md"
PERSONA_NAME = "PERSONA.md"

_NEW_ID = re.compile(r"\w(?:[\w.-]*[\w-])?")
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)
_UNUSABLE_NAME = re.compile("[\x00-\x1f\ud800-\udfff]")


@dataclass(frozen=True)
class Stamps:
    """The stamps of an agent's memory, config and persona at one moment."""

    values: tuple[files.Stamp | None, ...]
    settled: bool  # false if a file was so fresh that a second change might leave its stamp the same


@dataclass(frozen=True)
class Location:
    """Where an agent's files are, or will be once they are written."""

    id: str
    root: Path
    name: str  # of the folder
    config_path: Path
    usage: Usage
    environment: Environment  # as it was when the agent was found
    listed: bool = True  # false for an agent that only the database still knows

    @cached_property
    def folder(self) -> Path:
        return self.root / self.name

    @cached_property
    def memory_path(self) -> Path:
        return self.folder / MEMORY_NAME

    @cached_property
    def persona_path(self) -> Path:
        return self.config_path.with_name(PERSONA_NAME)

    def stamps(self) -> Stamps:
        values = tuple(map(files.stamp, (self.memory_path, self.config_path, self.persona_path)))
        return Stamps(values, settled=not any(stamp and stamp.recent for stamp in values))


@dataclass(frozen=True)
class Listing:
    names: frozenset[str]
    by_runtime_id: dict[str, str]  # folders that the runtime knows by another name
    problem: str = ""
    readable: bool = True


class Catalog:
    """The roots as they were when it was made. Make a new one for each request."""

    def __init__(self) -> None:
        self.environment = environment()
        self.listings = {root: _listing(root) for root in self.environment.roots}
        self._runtime = Registry(self.environment)

    def all(self) -> list[Location]:
        names = sorted(set().union(*(listing.names for listing in self.listings.values())))
        found = {location.folder: location for name in names for location in self.named(name)}
        return list(found.values())

    def find(self, agent_id: str) -> Location:
        """An agent by its folder's name, or by `name@root`."""
        found = self.named(agent_id)
        if len(found) > 1:
            raise Ambiguous(agent_id, [location.id for location in found])
        if found:
            return found[0]
        name, _, label = agent_id.rpartition("@")
        for location in self.named(name):
            if self.labels[location.root] == label:
                return location
        names = [name for listing in self.listings.values() for name in listing.names]
        close = process.extractOne(agent_id[:100], names, scorer=fuzz.ratio, score_cutoff=80)
        fix = f"Did you mean {quoted(close[0])}?" if close else "Check the id, or create the agent."
        raise NotFound(
            f"There is no agent {quoted(agent_id)} in {' or '.join(map(str, self.listings))}. {fix}"
        )

    def named(self, name: str) -> list[Location]:
        """The agents with this folder name. There are several only if several roots have a memory file."""
        folders = self._folders(name)
        written = [folder for folder in folders if os.path.lexists(folder / MEMORY_NAME)]
        if len(written) > 1 and written[0].name == written[1].name:
            return [self.at(folder.parent, folder.name, qualified=True) for folder in written]
        for folder in written:
            if folder.name == name:
                return [self.at(folder.parent, name)]
        if not folders:
            return []
        if self._runtime_knows(clean_id(name), folders):  # the first save goes where the runtime reads
            return [self.at(self._runtime.root, clean_id(name))]
        return [self.at(folders[0].parent, folders[0].name)]

    def at(self, root: Path, name: str, *, qualified: bool = False, listed: bool = True) -> Location:
        """The location of a folder, whether or not it exists."""
        usage = self._runtime.usage(root, name)
        configs = [folder / CONFIG_NAME for folder in (root / name, *self._folders(name))]
        configs += usage.config_paths
        return Location(
            id=f"{name}@{self.labels[root]}" if qualified else name,
            root=root,
            name=name,
            config_path=next(filter(os.path.lexists, configs), configs[0]),
            usage=usage,
            environment=self.environment,
            listed=listed,
        )

    def new(self, agent_id: str) -> Location:
        """The place for a new agent, under a name that is safe on every system."""
        too_long = len(agent_id) > limits.AGENT_ID_CHARACTERS or len(agent_id.encode(errors="replace")) > 255
        if too_long or not _NEW_ID.fullmatch(agent_id) or _WINDOWS_DEVICE.match(agent_id):
            raise InvalidInput(
                f"{quoted(agent_id)} cannot be an agent's id. Use up to "
                f"{limits.AGENT_ID_CHARACTERS} letters, digits, dots, hyphens and underscores."
            )
        for root, listing in self.listings.items():
            for name in (*listing.names, *listing.by_runtime_id):
                if name.casefold() == agent_id.casefold():
                    raise AlreadyExists(f"The agent “{name}” already exists in {root}. Choose another id.")
        known = self._runtime.root in self.listings and agent_id in self._runtime.projects
        return self.at(self._runtime.root if known else self.environment.roots[0], agent_id)

    def twin(self, location: Location) -> Location | None:
        """The other memory of the same project, if the runtime keeps two."""
        names = [name for name in location.usage.memory_ids if name != location.name]
        twins = [twin for name in names for twin in self.named(name)]
        return max(twins, key=lambda twin: twin.usage.mode is not None, default=None)

    @cached_property
    def labels(self) -> dict[Path, str]:
        """A short name for each root, as in `name@root`: the nearest folder not called "agents"."""
        labels: dict[Path, str] = {}
        for root in self.listings:
            part = next((part for part in reversed(root.parts) if part != "agents"), "")
            label = clean_id(part.lstrip("."))
            labels[root] = f"{label}-{len(labels) + 1}" if label in labels.values() else label
        return labels

    def _folders(self, name: str) -> list[Path]:
        """The folders of this name, and those without a memory file that the runtime knows by it."""
        folders = [root / name for root, listing in self.listings.items() if name in listing.names]
        for root, listing in self.listings.items():
            if alias := listing.by_runtime_id.get(name):
                folder = root / alias
                if not os.path.lexists(folder / MEMORY_NAME) and self._runtime_knows(name, [folder]):
                    folders.append(folder)
        return folders

    def _runtime_knows(self, runtime_id: str, folders: list[Path]) -> bool:
        listing = self.listings.get(self._runtime.root)
        if listing is None or runtime_id.startswith("."):  # ".." would name a folder outside the root
            return False
        return runtime_id in listing.names or self._runtime.knows(runtime_id, folders)


def make_folder(location: Location) -> None:
    """If two processes create the same agent at once, the second fails here."""
    with files.writing_to(location.folder):
        location.root.mkdir(parents=True, exist_ok=True)
        try:
            location.folder.mkdir()
        except FileExistsError:
            raise AlreadyExists(f"{location.folder} already exists. Choose another id.") from None


def _listing(root: Path) -> Listing:
    stamp = files.stamp(root)
    return _list(root) if stamp is None or stamp.recent else _list_once(root, stamp)


@lru_cache(maxsize=16)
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
