"""The files in a backup archive: their names there, and where they belong on this machine."""

import json
import zipfile
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from memory.core import limits
from memory.core.environment import environment
from memory.core.errors import InvalidInput
from memory.core.names import is_safe_name
from memory.core.runtimes.base import is_plain_name
from memory.core.runtimes.runtime_config import real
from memory.core.store import added, links, shared, user_folders
from memory.core.store.added import Added
from memory.core.store.catalog import Catalog, mirror_location
from memory.core.store.location import Location, shared_location
from memory.core.store.mirrors import Profile
from memory.services.operations import archived_settings
from memory.services.operations.archived_settings import ArchivedConfig


@dataclass(frozen=True)
class ArchivedFile:
    """A memory's file or, if `companion` names one, another file of its agent such as PERSONA.md."""

    location: Location
    data: bytes
    companion: str = ""

    @cached_property
    def target(self) -> Path:
        if self.companion:
            return archived_settings.companion_target(self.location, self.companion)
        return links.memory_target(self.location)


@dataclass(frozen=True)
class Unpacked:
    roots: dict[str, Path]  # maps each root in the archived database to its place on this machine
    added: list[Added]
    synced: list[Location]
    files: list[ArchivedFile]
    configs: list[ArchivedConfig]

    def after_decisions(
        self, renamed: Mapping[Path, Path], erased: Set[tuple[Path, str | None]]
    ) -> "Unpacked":
        """Move renamed agents to their new folders, and remove the agents and memories that were erased.

        Also remove the files of a checkout that an earlier release mistook for a memory folder.
        """
        catalog = Catalog()
        skipped = {*erased, *((Path(*each.place), None) for each in self.added if each.problem)}

        def stays(location: Location) -> bool:
            folder = location.root / location.name
            return skipped.isdisjoint([(folder, None), (folder, location.memory)])

        def moved(location: Location) -> Location:
            folder = renamed.get(location.root / location.name)
            agent = catalog.locate(folder.parent, folder.name) if folder else None
            if agent is None:
                return location
            if location.user:
                return agent.of_user(location.user)
            return agent if location.is_main else agent.of(location.memory)

        gone = {*renamed, *(folder for folder, memory in erased if memory is None)}
        return Unpacked(
            self.roots,
            [each for each in self.added if Path(*each.place) not in gone],
            [each for each in self.synced if each.root / each.name not in gone],
            [
                replace(each, location=moved(each.location))
                for each in self.files
                if stays(each.location) and not is_left_to_git(each.location)
            ],
            [replace(each, agent=moved(each.agent)) for each in self.configs if stays(each.agent)],
        )

    def scrubbed(self, scrub: Callable[[str], str]) -> "Unpacked":
        """Remove purged text from settings and companion files. The repeated purge handles the memories."""

        def in_file(each: ArchivedFile) -> ArchivedFile:
            text = scrub(each.data.decode(errors="surrogateescape"))
            return replace(each, data=text.encode(errors="surrogateescape"))

        def in_json(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: in_json(each) for key, each in value.items()}
            if isinstance(value, list):
                return list(map(in_json, value))
            return scrub(value) if isinstance(value, str) else value

        return replace(
            self,
            files=[in_file(each) if each.companion else each for each in self.files],
            configs=[replace(each, settings=in_json(each.settings)) for each in self.configs],
        )


def places(catalog: Catalog) -> dict[str, object]:
    """The manifest's entries from which `unpack` works out where each file belongs."""
    return {
        "roots": [str(root) for root in catalog.listings],
        "home": str(real("~")),
        "machines": str(catalog.environment.machines_dir),
        "profiles": {
            f"{each.machine}/{each.name}": each.profile.dump() for each in catalog.all() if each.profile
        },
        "added": json.loads(added.dumped(list(catalog.added.values()))),
    }


def is_left_to_git(location: Location) -> bool:
    """Whether these are rules in a checkout on this machine. Only their history is backed up."""
    location.runtime.refresh()
    return not location.machine and location.runtime.rules_file(location.memory) is not None


def name_in_archive(catalog: Catalog, location: Location) -> str:
    if location.is_shared:
        return f"shared/{location.name}.md"
    if location.machine:
        return f"machines/{location.machine}/{location.name}/{location.memory}"
    if location.runtime.documented and location.root in catalog.listings:
        return f"roots/{list(catalog.listings).index(location.root)}/{location.name}/{location.memory}"
    return f"added/{location.name}/{location.memory}"


def name_file_of(name: str) -> str:
    """The archive entry that holds a user's name. It lies beside their memory, as it does on disk."""
    return str(PurePosixPath(name).with_name(user_folders.NAME_FILE))


def unpack(archive: zipfile.ZipFile, manifest: Any, entries: list[zipfile.ZipInfo]) -> Unpacked:
    """Raises `ValueError` or `LookupError` for a file that `backup` would not have archived."""
    roots = _matching_roots(manifest["roots"])
    moves = roots | {manifest["home"]: real("~")}
    agents = {}
    for entry in added.parsed(json.dumps(manifest["added"]).encode()):
        moved = _moved(entry, moves)
        runtime = moved.bound_runtime.moved_with(Path(manifest["home"]), real("~"))
        agents[entry.id] = replace(moved, path=str(runtime.path))
        roots.setdefault(str(entry.place[0]), agents[entry.id].place[0])
    synced = {}
    for key, profile in manifest["profiles"].items():
        machine, name = key.split("/")
        if not (is_plain_name(machine) and is_plain_name(name)):
            raise ValueError(key)
        synced[machine, name] = mirror_location(machine, name, Profile.load(profile))
        roots[str(Path(manifest["machines"], machine))] = synced[machine, name].root
    roots[str(Path(manifest["roots"][0], shared.FOLDER))] = shared.folder_of(environment())
    here = _Places([roots[root] for root in manifest["roots"]], agents, synced)
    archived = []
    for each in entries:
        if each.file_size > limits.FILE_BYTES:
            raise ValueError(each.filename)
        if each.filename != name_file_of(each.filename):
            archived.append(here.file(each.filename, archive))
    configs = [
        ArchivedConfig.checked(here.agent(name)[0], given) for name, given in manifest["configs"].items()
    ]
    return Unpacked(roots, list(agents.values()), list(synced.values()), archived, configs)


class _Places:
    """Where the archive's agents are on this machine."""

    def __init__(
        self, roots: list[Path], agents: dict[str, Added], synced: dict[tuple[str, str], Location]
    ) -> None:
        self._catalog = Catalog()
        self._catalog.added |= agents
        self._roots = roots
        self._added = agents
        self._synced = synced

    def agent(self, entry: str) -> tuple[Location, str]:
        """The agent that an archive entry belongs to, and the entry's name within that agent's folder."""
        match PurePosixPath(entry).parts:
            case "shared", file if is_safe_name(name := file.removesuffix(".md")):
                agent = shared_location(environment(), name)
                parts = [agent.memory]
            case "roots", number, name, *parts if not name.startswith("."):
                agent = self._catalog.at(self._roots[int(number)], name)
            case "machines", machine, name, *parts:
                agent = self._synced[machine, name]
            case "added", name, *parts:
                agent = self._catalog.at(*self._added[name].place)
            case _:
                raise ValueError(entry)
        linked = self._added.get(agent.name)
        if linked and linked.place == (agent.root, agent.name):  # its config may not exist yet
            agent = replace(agent, runtime=replace(agent.runtime, config_path=Path(linked.config_path)))
        return agent, "/".join(parts)

    def file(self, entry: str, archive: zipfile.ZipFile) -> ArchivedFile:
        agent, name = self.agent(entry)
        data = archive.read(entry)
        if agent.runtime.may_have(name):
            return ArchivedFile(agent.of(name), data)
        if name in archived_settings.companions_of(agent):
            return ArchivedFile(agent, data, name)
        user = archive.read(name_file_of(entry)).decode()
        if not agent.may_have_users or user_folders.memory_name(user) != name:
            raise ValueError(entry)
        return ArchivedFile(agent.of_user(user), data)


def _matching_roots(archived: list[str]) -> dict[str, Path]:
    """Map archived roots to this machine's. Equal paths match each other, and the rest match in order."""
    here = environment().roots
    if len(here) < len(archived):
        raise InvalidInput(
            f"The backup has {len(archived)} folders of agents: {', '.join(archived)}. Name the same number "
            "of folders in WUNDERLAND_AGENTS_DIR."
        )
    spare = (root for root in here if str(root) not in archived)
    return {root: Path(root) if Path(root) in here else next(spare) for root in archived}


def _moved(entry: Added, moves: dict[str, Path]) -> Added:
    """Rewrite the entry's paths that are under a root or the home folder. Other paths stay as they are."""

    def here(path: str) -> str:
        for old, new in moves.items():
            if Path(path).is_relative_to(old):
                return str(new / Path(path).relative_to(old))
        return path

    return replace(
        entry,
        path=str(real(here(entry.path))),
        config_path=here(entry.config_path),
        with_root=here(entry.with_root),
    )
