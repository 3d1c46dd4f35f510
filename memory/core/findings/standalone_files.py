"""Lints a file that need not belong to any agent, such as one in a pull request."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from memory.core import files, git_history
from memory.core.config import agent_config
from memory.core.environment import environment
from memory.core.errors import InvalidInput, NotFound
from memory.core.findings import checks, dead_references, other_files
from memory.core.findings.kinds import Finding
from memory.core.projects import repository_of
from memory.core.store import discovery
from memory.core.store.dead_paths import DeadPaths
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.core.text import decode


def in_file(given: Path, runtime_name: str | None = None) -> tuple[list[Finding], str]:
    """The file's findings, and a sentence on what could not be checked, if anything.

    If its runtime would not read it where it is, it is checked as the main memory.
    """
    path = given.parent.resolve() / given.name
    if path.is_dir():
        raise InvalidInput(f"{given} is a folder. Name the files in it, such as {given / '*.md'}.")
    contents = files.read(path)
    if contents is None:
        raise NotFound(f"{given} does not exist. Check the path.")
    runtime = discovery.runtime_for(path, runtime_name)
    name = runtime.name_of(path)
    if name is None or (
        path.parent == runtime.folder
        and name not in runtime.in_prompt
        and not (runtime.folder / runtime.main).exists()
    ):
        name = runtime.main
    settings = environment()
    if not runtime.documented:  # no other runtime's limit is in tokens, and a vocabulary is slow to load
        settings = replace(settings, vocabulary_dir=Path(os.devnull))
    location = Location(given.name, runtime.folder.parent, runtime.folder.name, runtime, name, settings)
    config = agent_config.load(runtime.config_path) if runtime.documented else agent_config.Config()
    config = replace(config, shared=())  # they are on the server, which a pull request's checks do not reach
    decoded = decode(contents.data, given.name)
    snapshot = Snapshot(location, location.stamps(), config, contents, decoded, None)
    dead, gap = _dead_paths(location, snapshot.text)
    across = other_files.in_memory(snapshot) if location.memory_path == path else []
    return [*checks.in_text(snapshot, snapshot.text, dead), *across], gap


def _dead_paths(location: Location, text: str) -> tuple[DeadPaths, str]:
    repository = repository_of(location.runtime.works_in)
    if repository is None or not shutil.which("git"):
        return {}, ""
    try:
        checked = dead_references.check(repository, location, {location.memory: text})
    except git_history.GitFailed:
        return (
            {},
            "Paths were not checked, because git could not read the history. Try `git log` in "
            f"{repository.top}.",
        )
    if checked.has_unknown_paths and git_history.is_shallow(repository):
        return checked.dead, (
            "This is a shallow clone, so only links and imports were checked. To check for removed files "
            "too, run `git fetch --unshallow`, or set `fetch-depth: 0` in GitHub Actions."
        )
    return checked.dead, ""
