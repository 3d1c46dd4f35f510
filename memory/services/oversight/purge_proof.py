"""Searches everything for a text after its purge, without relying on any earlier step.

Each result is a sentence that says where the text is and what to do. No result quotes the text.
"""

import os
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.db.models import Q
from django.utils import timezone

from memory.core import files
from memory.core.config.agent_config import Config
from memory.core.errors import Unreadable, WunderlandError
from memory.core.messages import plural
from memory.core.runtimes.base import SingleFile
from memory.core.store import links, mirrors, user_folders
from memory.core.store.catalog import Catalog
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.core.text import PURGED, decode, folded, printable
from memory.models import AgentRecord, MemoryRecord
from memory.services.history import baseline
from memory.services.index import scan
from memory.services.index.prompt_sources import PromptSources
from memory.services.oversight import purge_columns
from memory.services.oversight.purge_folders import FileSearch

_MAY_RETURN_WITHIN = timedelta(days=7)


def in_database(
    phrase: str, digests: Container[str], columns: purge_columns.Columns | None = None
) -> Iterator[str]:
    wanted = folded(phrase)
    for model, names in (columns or purge_columns.searched()).items():
        with_text: Counter[str] = Counter()
        with_digest: Counter[str] = Counter()
        for _, row in purge_columns.rows_of(model, names):
            for name, value in row.items():
                strings = list(purge_columns.strings_in(value))
                if any(wanted in folded(each) for each in strings):
                    with_text[name] += 1
                elif any(each in digests for each in strings):
                    with_digest[name] += 1
        for what, counts in (("The text", with_text), ("A digest of the text", with_digest)):
            for name, count in counts.items():
                place = f"{what} is in the column {model.__name__}.{name}, in {plural(count, 'row')}."
                is_name = name in purge_columns.NAMES.get(model, ())
                yield f"{place} A purge does not change names." if is_name else f"{place} Purge it again."


def in_files(phrase: str, *, is_preview: bool = False) -> list[str]:
    """Search the files that feed each agent's prompt, and then the rest of its folder.

    The places that could not be searched are listed last. A preview skips the memories that a purge would
    change.
    """
    search = FileSearch(folded(phrase))
    catalog = Catalog()
    in_use = set(scan.in_use(catalog).values_list("pk", flat=True))
    folders: set[Path] = set()
    elsewhere: set[Path] = set()
    for record in AgentRecord.objects.filter(gone=False).order_by("pk").iterator():
        location = catalog.locate(Path(record.root), record.folder) if record.pk in in_use else None
        if location is None:
            if record.memories.filter(head__stored_text__lines__contains=PURGED).exists():
                search.unsearched.append(
                    f"Not searched: {record}, since it is in no root that this server reads."
                )
            continue
        sources = PromptSources(record, Snapshot.take(location, expected=False))
        paths = [_in_memory(each, search, is_preview) for each in sources.memory_files()]
        paths += _in_settings(sources, search)
        # A file that was added by itself lies in a folder that is not the agent's.
        if location.is_shared or not isinstance(location.runtime, SingleFile):
            folder = _real(location.folder)
            folders.add(folder)
            paths = [path for path in paths if not path.is_relative_to(folder)]
        elsewhere.update(paths)
    for path in sorted(elsewhere):
        search.in_copies_of(path)
    for folder in sorted(folders):
        search.in_folder(folder)
    return [printable(each) for each in (*search.remaining, *_in_absent_folders(), *search.unsearched)]


def in_rules(location: Location) -> str:
    where = f"on {location.machine}" if location.machine else "in its checkout"
    return (
        f"The text is in {location.memory} of {location.id}, one of a project's rules, which a purge does "
        f"not change. Remove it {where}, commit that, and purge again. Earlier commits still have it."
    )


def _in_memory(location: Location, search: FileSearch, is_preview: bool) -> Path:
    """Search one memory, and return the path of its file."""
    name = f"{location.memory} of {location.id}"
    path = _real(location.memory_path.parent) / location.memory_path.name
    if location.user:  # `in_database` already reports a user's name that has the text
        search.done.add(path.with_name(user_folders.NAME_FILE))
    if not location.runtime.reads(location.memory):
        return path
    try:
        path = links.memory_target(location)
        text = _text_of(path)
        if search.wanted in folded(text) and location.runtime.rules_file(location.memory) is not None:
            search.remaining.append(in_rules(location))
        elif search.wanted in folded(text):
            if not is_preview:
                search.remaining.append(f"The text is in {name}. Remove it, and purge again.")
        elif _without_formatting(search.wanted) in _without_formatting(text):
            search.remaining.append(
                f"The text is in {name}, with different spacing or emphasis. Purge it as it is written "
                "there, line by line."
            )
    except (WunderlandError, OSError) as error:
        search.unsearched.append(f"{name} could not be searched. {error}")
    search.done.add(path)
    return path


def _in_settings(sources: PromptSources, search: FileSearch) -> list[Path]:
    """Search the template and the instructions. Returns the files of the config and the instructions."""
    location, config = sources.snapshot.location, sources.snapshot.config
    fix = f"Change it on {location.machine}." if location.machine else "Change it, and purge again."
    texts = [("the template", location.config_path, config.template or "")]
    for each in sources.instructions():
        if each.is_rules and location.machine:  # they are searched as the files of their own agent
            continue
        texts.append((each.title, each.path, each.text))
        if each.problem:
            search.unsearched.append(f"{each.title} of {location.id} could not be searched. {each.problem}")
    for title, path, text in texts:
        if search.wanted in folded(text):
            search.remaining.append(f"The text is in {title} of {location.id}. {fix}")
            search.done.add(_real(location.folder / mirrors.PROFILE_NAME if location.machine else path))
    paths = []
    # With an empty config, these include a PERSONA.md that a system prompt has replaced.
    if not location.machine:
        for path in location.runtime.instruction_files(Config()):
            with suppress(Unreadable):
                paths.append(links.instructions_target(location, path))
    if location.runtime.documented:
        with suppress(Unreadable):  # the search of the folder names a link that leaves it
            paths.append(links.config_target(location))
    return paths


def _in_absent_folders() -> Iterator[str]:
    """Name the folders that had the text and disappeared recently. They may only have been moved."""
    went_recently = Q(agent__main__head__created_at__gt=timezone.now() - _MAY_RETURN_WITHIN)
    undated = ~Q(agent__main__head__deleted=True)  # no deleted file tells us when the folder went
    absent = MemoryRecord.objects.filter(went_recently | undated, agent__gone=True)
    named = set()
    for memory in absent.select_related("agent", "head").iterator():
        if memory.head and memory.agent_id not in named:
            last = baseline.text_before(memory.head) if memory.head.deleted else memory.head.text.content
            if PURGED in last:
                named.add(memory.agent_id)
                yield (
                    f"The folder of {memory.agent} is gone, and had the text when it was last seen. "
                    "Purge again once it is back. If it is gone for good, delete the agent."
                )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _without_formatting(text: str) -> str:
    return " ".join(folded(text).replace("*", "").replace("`", "").split())


def _text_of(path: Path) -> str:
    contents = files.read(path)
    return decode(contents.data, path.name).text if contents else ""
