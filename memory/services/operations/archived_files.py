"""The memory files in a backup archive: their names there, and where they belong on this machine."""

import json
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from memory.core import limits
from memory.core.environment import environment
from memory.core.errors import InvalidInput
from memory.core.runtimes.base import is_plain_name
from memory.core.runtimes.their_config import real
from memory.core.store import added, links
from memory.core.store.added import Added
from memory.core.store.catalog import Catalog, mirror_location
from memory.core.store.location import Location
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
    if location.machine:
        return f"machines/{location.machine}/{location.name}/{location.memory}"
    if location.runtime.documented and location.root in catalog.listings:
        return f"roots/{list(catalog.listings).index(location.root)}/{location.name}/{location.memory}"
    return f"added/{location.name}/{location.memory}"


def unpack(archive: zipfile.ZipFile, manifest: Any, entries: list[zipfile.ZipInfo]) -> Unpacked:
    """Raises `ValueError` or `LookupError` for a file that `backup` would not have archived."""
    catalog = Catalog()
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
    memories = {}
    for each in entries:
        match PurePosixPath(each.filename).parts:
            case "roots", number, name, memory if not name.startswith("."):
                location = catalog.at(roots[manifest["roots"][int(number)]], name).of(memory)
            case "machines", machine, name, *parts:
                location = synced[machine, name].of("/".join(parts))
            case "added", name, *parts:
                agent = agents[name]
                location = Location(name, *agent.place, agent.bound_runtime, "/".join(parts), environment())
            case _:
                raise ValueError(each.filename)
        if not location.runtime.may_have(location.memory) or each.file_size > limits.FILE_BYTES:
            raise ValueError(each.filename)
        memories[links.memory_target(location)] = location, archive.read(each)
    return Unpacked(roots, list(agents.values()), list(synced.values()), memories)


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
