"""Discovers other runtimes' agents. Their files are personal, so they are added only when someone asks."""

import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from pathlib import Path

from memory.core import files, git, limits
from memory.core.errors import AlreadyExists, InvalidInput, LimitExceeded, NotFound
from memory.core.runtimes.base import MARKDOWN_SUFFIXES, Candidate, Runtime, SingleFile
from memory.core.runtimes.registry import PLAIN_FILE, all_runtimes, runtime_named
from memory.core.runtimes.rules import Rules
from memory.core.runtimes.rules_surveyor import SHARED_NAMES
from memory.core.runtimes.runtime_config import real
from memory.core.runtimes.standard import MEMORY_NAME, PERSONA_NAME, Standard
from memory.core.store import added
from memory.core.store.added import Added
from memory.core.store.catalog import Catalog
from memory.core.store.location import Location
from memory.core.text import printable

_LONGEST_SUGGESTION = 60
_MOST_NAMED = 5


@dataclass(frozen=True)
class Found:
    candidate: Candidate  # with the id that it has, or would get
    added: bool

    def describe(self) -> dict[str, object]:
        runtime = self.candidate.runtime
        return {
            "id": self.candidate.id,
            "runtime": runtime.name,
            "path": str(runtime.path),
            "added": self.added,
            "name": self.candidate.name,
        }


def discover(checkouts: Iterable[Path] = ()) -> list[Found]:
    """Find the agents on this machine. Also looks for rules in `checkouts`, even if no agent works there."""
    catalog = Catalog()
    ids = {Path(entry.path): entry.id for entry in catalog.added.values()}
    single_files = {Path(entry.path) for entry in catalog.added.values() if entry.runtime == PLAIN_FILE}
    found: dict[Path, Found] = {}
    for runtime in _on_this_machine(checkouts):
        if runtime.path not in found and _is_text(runtime.path):
            candidate = runtime.candidate()
            offered = {each.candidate.id.casefold() for each in found.values()}
            agent_id = ids.get(runtime.path) or _free_id(candidate.id, catalog, offered)
            found[runtime.path] = Found(
                replace(candidate, id=agent_id), runtime.path in ids.keys() - single_files
            )
    return list(found.values())


def rules_of(checkout: Path) -> Candidate | None:
    """The agent for the rules of a folder's repository, whether or not it is added. This runs no git."""
    rules = _rules_in(checkout, Catalog())
    return rules.candidate() if rules else None


def _rules_in(checkout: Path, catalog: Catalog) -> Runtime | None:
    """The checkout's rules. If one of its rules files is already added, that file stays the main one."""
    rules = Rules.of_checkout(checkout)
    if rules is None or not shutil.which("git"):
        return None
    mains = {str(rules.folder / name) for name in SHARED_NAMES}
    kept = (entry.path for entry in catalog.added.values() if entry.path in mains)
    return next((Rules.holding(Path(path)) for path in kept), rules)


def other_markdown(location: Location) -> list[str]:
    """A few markdown files in and just below an agent's folder that are not among its memories."""
    paths = chain(location.folder.glob("[!.]*.md"), location.folder.glob("[!.]*/[!.]*.md"))
    names = (path.relative_to(location.folder).as_posix() for path in islice(paths, 100))
    others = (name for name in names if not location.runtime.may_have(name) and name != PERSONA_NAME)
    return sorted(map(printable, others), key=lambda name: ("MEMORY" not in name, name))[:_MOST_NAMED]


def addable_runtimes() -> list[str]:
    """Every runtime but the standard one, whose agents are found under a root and never added."""
    return [name for name in all_runtimes() if name != Standard.name]


def candidate_at(given: str | Path, runtime_name: str | None = None) -> Candidate:
    path = real(given)
    if not (_is_text(path) and path.exists()):
        raise NotFound(f"{printable(str(given))} does not exist. Name a memory folder or a markdown file.")
    runtime = runtime_for(path, runtime_name)
    if type(runtime) is Standard:
        raise InvalidInput(
            f"{runtime.folder} is an agent's folder. Move it under a root, or add {runtime.folder.parent} "
            "to WUNDERLAND_AGENTS_DIR."
        )
    if not runtime.is_memory_folder():
        raise InvalidInput(
            f"{runtime.folder} is not a memory folder of {runtime.title}, so nothing was added. Name the "
            f"folder in which {runtime.title} keeps {runtime.main}, or name one file with `--runtime "
            f"{PLAIN_FILE}`."
        )
    if runtime.on_demand_folder:  # a folder of notes keeps the main file with which it was first added
        known = (entry.bound_runtime for entry in Catalog().added.values() if entry.runtime == runtime.name)
        moved_main = (each for each in known if each.folder == runtime.folder and each.path != runtime.path)
        runtime = next(moved_main, runtime)
    offered = (each.candidate for each in discover() if each.candidate.runtime.path == runtime.path)
    return next((each for each in offered if each.runtime.name == runtime.name), runtime.candidate())


def runtime_for(path: Path, name: str | None) -> Runtime:
    """The runtime of a file or a folder: the one that is named, or else the only one that recognises it."""
    if not path.is_dir():
        return _runtime_of_file(path, name)
    if name == Rules.name:
        return _rules_in(path, Catalog()) or Rules.at(path)
    if name:
        return runtime_named(name).at(path)
    if found := _discovered_at(path):
        return found
    kinds = _recognising(path)
    if len(kinds) == 1:
        return kinds[0].at(path)
    if not kinds:  # it may be a project, whose memory a runtime keeps elsewhere
        project = git.project_of(path)
        if found := next((each for each in _on_this_machine() if each.project == project), None):
            return found
    choices = ", ".join([kind.name for kind in kinds] or addable_runtimes())
    file = min(path.glob("[!.]*.md"), key=lambda each: (each.name == "README.md", each), default=None)
    hint = f" Or name one file, such as {file}." if file else ""
    raise InvalidInput(
        f"It is not clear which runtime uses {path}. Give --runtime, as one of: {choices}.{hint}"
    )


def register(candidate: Candidate, agent_id: str | None = None, with_root: Path | None = None) -> Added:
    """Add an agent to the list. An agent that is already listed stays as it is, with one exception.

    If a rules file was added by itself, adding its checkout's rules widens that agent, and keeps its history.
    """
    entry = _register(candidate, agent_id, with_root)
    entry.bound_runtime.refresh()
    return entry


def _register(candidate: Candidate, agent_id: str | None, with_root: Path | None) -> Added:
    runtime = candidate.runtime
    with added.changing() as entries:
        catalog = Catalog()
        taken = {entry.id.casefold() for entry in entries}  # a server may still know a replaced agent's id
        entries[:] = [entry for entry in entries if not _is_replaced(entry, runtime)]
        if existing := next((entry for entry in entries if Path(entry.path) == runtime.path), None):
            same_id = agent_id in (None, existing.id)
            if same_id and (existing.runtime, runtime.name) == (PLAIN_FILE, Rules.name):
                del catalog.added[existing.id]
                _check_not_listed(runtime, catalog)
                widened = replace(existing, runtime=Rules.name, name=printable(candidate.name))
                entries[entries.index(existing)] = widened
                return widened
            if same_id and (existing.runtime, runtime.name) == (Rules.name, PLAIN_FILE):
                return existing
            same_config = not runtime.documented or Path(existing.config_path) == runtime.config_path
            if existing.runtime != runtime.name or not same_id or not same_config:
                raise AlreadyExists(
                    f"{runtime.path} was already added as “{existing.id}”, with the runtime "
                    f"{existing.runtime}. To change that, first remove the agent on its page."
                )
            return existing
        if len(entries) >= limits.ADDED_AGENTS:
            raise LimitExceeded(f"At most {limits.ADDED_AGENTS} agents can be added. Remove one on its page.")
        _check_not_listed(runtime, catalog)
        entry = Added(
            id=_id_for(candidate, agent_id, catalog, taken),
            runtime=runtime.name,
            path=str(runtime.path),
            config_path=str(runtime.config_path),
            name=printable(candidate.name),
            description=printable(candidate.description),
            with_root=str(with_root or ""),
            checked=True,
        )
        if not runtime.documented:  # an agent with no folder would count as deleted
            with files.writing_to(runtime.folder):
                runtime.folder.mkdir(parents=True, exist_ok=True)
        entries.append(entry)
        return entry


def unregister(agent_id: str) -> None:
    with added.changing() as entries:
        entries[:] = [entry for entry in entries if entry.id != agent_id]


def _runtime_of_file(file: Path, name: str | None) -> Runtime:
    if name and runtime_named(name).documented and file.suffix == ".json":
        return runtime_named(name).at(file.parent)
    if file.suffix.lower() not in MARKDOWN_SUFFIXES:
        raise InvalidInput(f"{file.name} is not a markdown file. Name one that ends in .md.")
    if name:
        return runtime_named(name).holding(file)
    if file.name == MEMORY_NAME:
        return Standard.holding(file)
    for kind in all_runtimes().values():
        runtime = kind.holding(file)
        if kind.documented or isinstance(runtime, SingleFile) or not runtime.name_of(file):
            continue
        if kind in _recognising(runtime.folder) or _discovered_at(runtime.folder) == runtime:
            return runtime
    return runtime_named(PLAIN_FILE).holding(file)


def _recognising(folder: Path) -> list[type[Runtime]]:
    kinds = [kind for kind in all_runtimes().values() if kind.recognises(folder)]
    return [kind for kind in kinds if not kind.has_common_file_names] or kinds


def _on_this_machine(checkouts: Iterable[Path] = ()) -> Iterator[Runtime]:
    """The agents that each runtime finds, and then the rules of every project that an agent works in."""
    found = [runtime for kind in all_runtimes().values() for runtime in kind.discover()]
    yield from found
    catalog = Catalog()
    known = (*found, *(entry.bound_runtime for entry in catalog.added.values()))
    for folder in dict.fromkeys([*(each.works_in for each in known), *checkouts]):
        if folder and (rules := _rules_in(folder, catalog)):
            yield rules


def _discovered_at(path: Path) -> Runtime | None:
    return next((runtime for runtime in _on_this_machine() if runtime.path == path), None)


def _is_replaced(entry: Added, runtime: Runtime) -> bool:
    """Whether `entry` is no longer read, and was probably meant to be the memory of `runtime`."""
    if not entry.problem:
        return False
    meant = runtime_named(entry.runtime).at(Path(entry.path))
    return meant.path == runtime.path or (entry.runtime == runtime.name and not meant.is_in_its_place())


def _check_not_listed(runtime: Runtime, catalog: Catalog) -> None:
    """Refuse a file that is already a memory: two agents could have different policies and locks."""
    if runtime.documented:
        return
    if runtime.main == MEMORY_NAME and runtime.folder.parent in catalog.listings:
        raise AlreadyExists(
            f"That file is the memory of the agent “{runtime.folder.name}”, which is already listed."
        )
    for entry in catalog.added.values():
        other = entry.bound_runtime
        if other.name_of(runtime.folder / runtime.main) or runtime.name_of(other.folder / other.main):
            raise AlreadyExists(
                f"That would share a file with the agent “{entry.id}”. First remove that agent on its page."
            )


def _id_for(candidate: Candidate, wanted: str | None, catalog: Catalog, added_ids: set[str]) -> str:
    if candidate.runtime.documented:
        if wanted not in (None, candidate.id):
            raise InvalidInput(f"This agent's id is its folder's name, “{candidate.id}”. Leave --id out.")
        if candidate.id.casefold() in added_ids:
            raise AlreadyExists(
                f"An added agent already has the id “{candidate.id}”. First remove that agent on its page."
            )
        return candidate.id
    if wanted is None:
        return _free_id(candidate.id, catalog, added_ids)
    catalog.check_free(wanted)
    if wanted.casefold() in added_ids:
        raise AlreadyExists(f"An agent that is not listed has the id “{wanted}”. Choose another id.")
    return wanted


def _free_id(suggestion: str, catalog: Catalog, others: set[str]) -> str:
    stem = re.sub(r"[\W_]+", "-", suggestion.lower())[:_LONGEST_SUGGESTION].strip("-") or "agent"
    ids = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(each for each in ids if not catalog.is_taken(each) and each.casefold() not in others)


def _is_text(path: Path) -> bool:
    return printable(str(path)) == str(path)
