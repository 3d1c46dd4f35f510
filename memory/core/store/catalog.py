"""Finding agents: under the roots, added, or synced. An id is looked up, never joined to a path."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import starmap
from pathlib import Path

from rapidfuzz import fuzz, process

from memory.core import files
from memory.core.config.agent_config import CONFIG_NAME
from memory.core.environment import environment
from memory.core.errors import AlreadyExists, Ambiguous, NotFound, Unreadable
from memory.core.messages import quoted
from memory.core.names import check_name
from memory.core.runtimes.cut_modes import runtime_of_folder
from memory.core.runtimes.registry import all_runtimes
from memory.core.runtimes.standard import MEMORY_NAME, Standard
from memory.core.runtimes.wunderland_projects import Registry, clean_id
from memory.core.store import added, mirrors, shared
from memory.core.store.added import Added
from memory.core.store.listing import Listing, listing_of
from memory.core.store.location import Location, shared_location
from memory.core.store.mirrors import Profile


class Catalog:
    """A catalog reads each list of agents once, so make a new one for each request."""

    def __init__(self) -> None:
        self.environment = environment()
        self.problem = ""  # why the list of added agents cannot be read
        try:
            entries = added.load(self.environment)
        except Unreadable as error:
            entries = ()
            self.problem = str(error)
        in_use = ("", *map(str, self.environment.roots))
        entries = tuple(entry for entry in entries if entry.with_root in in_use)
        self.set_aside = {entry.id: problem for entry in entries if (problem := entry.problem)}
        self.added = {entry.id: entry for entry in entries if entry.id not in self.set_aside}

    @cached_property
    def listings(self) -> dict[Path, Listing]:
        return {root: listing_of(root) for root in self.environment.roots}

    @cached_property
    def machines(self) -> dict[Path, frozenset[str]]:
        """Each machine's root, with the names of its agents."""
        folder = self.environment.machines_dir
        return {folder / name: listing_of(folder / name).names for name in sorted(listing_of(folder).names)}

    def all(self) -> list[Location]:
        """Each agent, at its main memory, and each shared memory."""
        return [*self.local(), *self.mirrored(), *self.shared()]

    def mirrored(self) -> Iterator[Location]:
        places = ((root.name, name) for root, names in self.machines.items() for name in sorted(names))
        return filter(None, starmap(self.mirror, places))

    def shared(self) -> list[Location]:
        return [shared_location(self.environment, name) for name in shared.names_in(self.environment)]

    def local(self) -> list[Location]:
        """The agents whose own files are on this machine."""
        return list(self.each_named(self.local_names()))

    def local_names(self) -> list[str]:
        return sorted(set(self.added).union(*(listing.names for listing in self.listings.values())))

    def each_named(self, names: Iterable[str]) -> Iterator[Location]:
        """Yield agents lazily, to save RAM on a large fleet. An agent with two names is yielded once."""
        seen = set()
        by_another_name = {}
        for name in names:
            for location in self.named(name):
                if location.name == name:
                    seen.add((str(location.root), name))
                    yield location
                else:
                    by_another_name[str(location.root), location.name] = location
        yield from (location for place, location in by_another_name.items() if place not in seen)

    def find(self, agent_id: str) -> Location:
        """An agent by its name, or by `name@root` or `name@machine`."""
        found = self.named(agent_id)
        if len(found) > 1:
            raise Ambiguous(agent_id, [location.id for location in found])
        if found:
            return found[0]
        if agent_id in self.set_aside:
            raise NotFound(self.set_aside[agent_id])
        name, _, label = agent_id.rpartition("@")
        for location in self.named(name):
            if self.label_of(location.root, location.name) == label:
                return location
        if mirror := self.mirror(label, name):
            return mirror
        if label == shared.SharedFile.name and name in shared.names_in(self.environment):
            return shared_location(self.environment, name)
        names = [*self.added, *(name for listing in self.listings.values() for name in listing.names)]
        others = [name for name in names if name != agent_id]
        close = process.extractOne(agent_id[:100], others, scorer=fuzz.ratio, score_cutoff=80)
        fix = f"Did you mean {quoted(close[0])}?" if close else "Check the id, or create the agent."
        raise NotFound(
            f"There is no agent {quoted(agent_id)} in {' or '.join(map(str, self.listings))}. {fix}"
        )

    def named(self, name: str) -> list[Location]:
        """The agents with this name. There are several only if several places have a memory file."""
        places = self._under_roots(name)
        if name in self.added and self.added[name].place not in places:
            with_a_file = [place for place in places if os.path.lexists(Path(*place, MEMORY_NAME))]
            places = [*with_a_file, self.added[name].place]
        return [self.at(root, folder, qualified=len(places) > 1) for root, folder in places]

    def mirror(self, machine: str, name: str) -> Location | None:
        folder = self.environment.machines_dir
        if machine not in listing_of(folder).names or name not in listing_of(folder / machine).names:
            return None
        profile = mirrors.read(folder / machine / name)
        return mirror_location(machine, name, profile) if profile else None

    def locate(self, root: Path, name: str) -> Location | None:
        """The agent in a place, even if its folder is gone. None if the place is not in use."""
        if root.parent == self.environment.machines_dir:
            return self.mirror(root.name, name)
        if root == shared.folder_of(self.environment):
            return shared_location(self.environment, name)
        if root not in self.environment.roots and self._added_at(root, name) is None:
            return None
        namesakes = self.named(name)
        listed = (location for location in namesakes if (location.root, location.name) == (root, name))
        return next(listed, None) or self.at(root, name, qualified=bool(namesakes), listed=False)

    def at(self, root: Path, name: str, *, qualified: bool = False, listed: bool = True) -> Location:
        """The location of an agent, whether or not its folder exists."""
        agent_id = f"{name}@{self.label_of(root, name)}" if qualified else name
        entry = self._added_at(root, name)
        if entry and not (runtime := entry.bound_runtime).documented:
            listed = os.path.isdir(runtime.folder)  # noqa: PTH112 - pathlib raises on a permission error
            return Location(
                agent_id,
                root,
                name,
                runtime,
                runtime.main,
                self.environment,
                listed,
                entry.name,
                entry.description,
            )
        runtime = self._runtime_of(root, name)
        return Location(agent_id, root, name, runtime, runtime.main, self.environment, listed)

    def new(self, agent_id: str) -> Location:
        """The place for a new agent."""
        self.check_free(agent_id)
        known = self._runtime.root in self.listings and agent_id in self._runtime.projects
        return self.at(self._runtime.root if known else self.environment.roots[0], agent_id)

    def new_shared(self, name: str) -> Location:
        check_name(name, "a shared memory's name")
        for taken in shared.names_in(self.environment):
            if taken.casefold() == name.casefold():
                raise AlreadyExists(f"The shared memory “{taken}” already exists. Choose another name.")
        return shared_location(self.environment, name)

    def check_free(self, agent_id: str) -> None:
        """An id must be safe as a folder's name on every system, and differ by more than case."""
        check_name(agent_id, "an agent's id")
        if taken := self._taken.get(agent_id.casefold()):
            raise AlreadyExists(f"The agent “{taken[0]}” already exists in {taken[1]}. Choose another id.")

    @property
    def labels(self) -> set[str]:
        """The labels that may follow the `@` in the id of an agent on this machine."""
        return {*self._labels.values(), *all_runtimes(), shared.SharedFile.name}

    def is_taken(self, agent_id: str) -> bool:
        return agent_id.casefold() in self._taken

    def twin(self, location: Location) -> Location | None:
        """The other agent of the same project, if the runtime keeps two."""
        usage = location.runtime.usage if isinstance(location.runtime, Standard) else None
        names = [name for name in (usage.memory_ids if usage else ()) if name != location.name]
        twins = [twin for name in names for twin in self.named(name)]
        return max(twins, key=lambda twin: twin.root == self._runtime.root, default=None)

    def label_of(self, root: Path, name: str) -> str:
        """The label that follows the `@` in `name@root`."""
        if root.parent == self.environment.machines_dir:
            return root.name
        if root == shared.folder_of(self.environment):
            return shared.SharedFile.name
        entry = self._added_at(root, name)
        return self._labels.get(root) or (entry.runtime if entry else "")

    @cached_property
    def _labels(self) -> dict[Path, str]:
        """For each root, the nearest folder that is not called "agents"."""
        labels: dict[Path, str] = {}
        for root in self.environment.roots:
            part = next((part for part in reversed(root.parts) if part != "agents"), "")
            label = clean_id(part.lstrip("."))
            labels[root] = f"{label}-{len(labels) + 1}" if label in labels.values() else label
        return labels

    @cached_property
    def _taken(self) -> dict[str, tuple[str, Path]]:
        taken = {entry.id.casefold(): (entry.id, Path(entry.path)) for entry in self.added.values()}
        for root, listing in self.listings.items():
            taken |= {name.casefold(): (name, root) for name in (*listing.names, *listing.by_runtime_id)}
        return taken

    @cached_property
    def _runtime(self) -> Registry:
        runtimes = (entry.bound_runtime for entry in self.added.values())
        return Registry(self.environment, [each.config_path for each in runtimes if each.documented])

    def _added_at(self, root: Path, name: str) -> Added | None:
        entry = self.added.get(name)
        return entry if entry and entry.place == (root, name) else None

    def _runtime_of(self, root: Path, name: str) -> Standard:
        usage = self._runtime.usage(root, name)
        own = root / name
        nearby = [folder / CONFIG_NAME for folder in dict.fromkeys([own, *self._folders(name)])]
        # The Wunderland runtime reads only its project's config, so that config comes first for its agents.
        configs = [*usage.config_paths, *nearby] if usage.mode else [*nearby, *usage.config_paths]
        config = next(filter(os.path.lexists, configs), nearby[0]) if len(configs) > 1 else nearby[0]
        return runtime_of_folder(own, config, usage)

    def _under_roots(self, name: str) -> list[tuple[Path, str]]:
        folders = self._folders(name)
        written = [folder for folder in folders if os.path.lexists(f"{folder}/{MEMORY_NAME}")]
        if len(written) > 1 and written[0].name == written[1].name:
            return [(folder.parent, folder.name) for folder in written]
        for folder in written:
            if folder.name == name:
                return [(folder.parent, name)]
        if all(map(self._runtime.is_leftover, folders)):
            return []
        if self._runtime_knows(clean_id(name), folders):  # the first save goes where the runtime reads
            return [(self._runtime.root, clean_id(name))]
        return [(folders[0].parent, folders[0].name)]

    def _folders(self, name: str) -> list[Path]:
        """The folders with this name, and any without a memory file that the runtime knows by this name."""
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


def mirror_location(machine: str, name: str, profile: Profile) -> Location:
    """The location of a synced agent. The caller has checked both names."""
    settings = environment()
    root = settings.machines_dir / machine
    runtime = profile.runtime_in(root / name)
    return Location(
        f"{name}@{machine}",
        root,
        name,
        runtime,
        runtime.main,
        settings,
        listed=not profile.gone,
        title=profile.name,
        profile=profile,
    )


def make_folder(location: Location) -> None:
    """If two processes create the same agent at once, the second fails here."""
    with files.writing_to(location.folder):
        location.root.mkdir(parents=True, exist_ok=True)
        try:
            location.folder.mkdir()
        except FileExistsError:
            raise AlreadyExists(f"{location.folder} already exists. Choose another id.") from None
