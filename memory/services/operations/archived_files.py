"""The memory files in a backup archive: their names there, and where they belong on this machine."""

import json
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from memory.core import limits
from memory.core.environment import environment
from memory.core.errors import InvalidInput
from memory.core.names import is_safe_name
from memory.core.runtimes.base import is_plain_name
from memory.core.runtimes.their_config import real
from memory.core.store import added, links, shared, user_folders
from memory.core.store.added import Added
from memory.core.store.catalog import Catalog, mirror_location
from memory.core.store.location import Location, shared_location
from memory.core.store.mirrors import Profile


@dataclass(frozen=True)
class Unpacked:
    roots: dict[str, Path]  # each root in the archived database, and where it is here
    added: list[Added]
    synced: list[Location]
    memories: dict[Path, tuple[Location, bytes]]  # by the file to write


def places(catalog: Catalog) -> dict[str, object]:
    """What the manifest needs for `unpack` to find the files' places."""
    return {
        "roots": [str(root) for root in catalog.listings],
        "home": str(real("~")),
        "machines": str(catalog.environment.machines_dir),
        "profiles": {
            f"{each.machine}/{each.name}": each.profile.dump() for each in catalog.all() if each.profile
        },
        "added": json.loads(added.dumped(list(catalog.added.values()))),
    }


def name_in_archive(catalog: Catalog, location: Location) -> str:
    if location.is_shared:
        return f"shared/{location.name}.md"
    if location.machine:
        return f"machines/{location.machine}/{location.name}/{location.memory}"
    if location.runtime.documented and location.root in catalog.listings:
        return f"roots/{list(catalog.listings).index(location.root)}/{location.name}/{location.memory}"
    return f"added/{location.name}/{location.memory}"


def name_file_of(name: str) -> str:
    """Beside a user's memory, as on disk, is a file that says whose it is."""
    return str(PurePosixPath(name).with_name(user_folders.NAME_FILE))


def unpack(archive: zipfile.ZipFile, manifest: Any, entries: list[zipfile.ZipInfo]) -> Unpacked:
    """Raises `ValueError` or `LookupError` for a file that `backup` would not have archived."""
    roots = _matching_roots(manifest["roots"])
    moves = roots | ({manifest["home"]: real("~")} if "home" in manifest else {})
    agents = {}
    for entry in added.parsed(json.dumps(manifest.get("added", [])).encode()):
        moved = _moved(entry, moves)
        runtime = moved.bound_runtime.moved_with(Path(manifest["home"]), real("~"))
        agents[entry.id] = replace(moved, path=str(runtime.path))
        roots.setdefault(str(entry.place[0]), agents[entry.id].place[0])
    synced = {}
    for key, profile in manifest.get("profiles", {}).items():
        machine, name = key.split("/")
        if not (is_plain_name(machine) and is_plain_name(name)):
            raise ValueError(key)
        synced[machine, name] = mirror_location(machine, name, Profile.load(profile))
        roots[str(Path(manifest["machines"], machine))] = synced[machine, name].root
    roots[str(Path(manifest["roots"][0], shared.FOLDER))] = shared.folder_of(environment())
    here = _Places([roots[root] for root in manifest["roots"]], agents, synced)
    memories = {}
    for each in entries:
        if each.file_size > limits.FILE_BYTES:
            raise ValueError(each.filename)
        if each.filename != name_file_of(each.filename):
            location = here.of(each.filename, archive)
            memories[links.memory_target(location)] = location, archive.read(each)
    return Unpacked(roots, list(agents.values()), list(synced.values()), memories)


class _Places:
    """Where the archive's agents are on this machine."""

    def __init__(
        self, roots: list[Path], agents: dict[str, Added], synced: dict[tuple[str, str], Location]
    ) -> None:
        self._catalog = Catalog()
        self._roots = roots
        self._added = agents
        self._synced = synced

    def of(self, entry: str, archive: zipfile.ZipFile) -> Location:
        match PurePosixPath(entry).parts:
            case "shared", file if is_safe_name(name := file.removesuffix(".md")):
                return shared_location(environment(), name)
            case "roots", number, name, *parts if not name.startswith("."):
                agent = self._catalog.at(self._roots[int(number)], name)
            case "machines", machine, name, *parts:
                agent = self._synced[machine, name]
            case "added", name, *parts:
                runtime = self._added[name].bound_runtime
                agent = Location(name, *self._added[name].place, runtime, runtime.main, environment())
            case _:
                raise ValueError(entry)
        memory = "/".join(parts)
        if agent.runtime.may_have(memory):
            return agent.of(memory)
        user = archive.read(name_file_of(entry)).decode()
        if not agent.may_have_users or user_folders.memory_name(user) != memory:
            raise ValueError(entry)
        return agent.of_user(user)


def _matching_roots(archived: list[str]) -> dict[str, Path]:
    """A root keeps its path if that is a root here too. The others are matched in order."""
    here = environment().roots
    if len(here) < len(archived):
        raise InvalidInput(
            f"The backup has {len(archived)} roots: {', '.join(archived)}. "
            "Name as many in WUNDERLAND_AGENTS_DIR."
        )
    spare = (root for root in here if str(root) not in archived)
    return {root: Path(root) if Path(root) in here else next(spare) for root in archived}


def _moved(entry: Added, moves: dict[str, Path]) -> Added:
    """A path under a root or the home folder goes with that. Any other stays as it is."""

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
