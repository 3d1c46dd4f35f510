"""Keeps the index current while the server runs, by filesystem events, stale rows and a periodic scan."""

import logging
import math
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import watchfiles
from django.conf import settings
from django.db import close_old_connections, connection

from memory.core import process_pool
from memory.core.config.agent_config import CONFIG_NAME
from memory.core.environment import environment
from memory.core.errors import Unavailable
from memory.core.runtimes.base import MARKDOWN_SUFFIXES
from memory.core.runtimes.standard import MEMORY_NAME
from memory.core.store import shared
from memory.core.store.catalog import Catalog
from memory.core.store.listing import listing_of
from memory.services import database
from memory.services.index import scan

DELAY_MS = 50  # outside writes closer together than this count as one

_LONGEST_BATCH_MS = 400
_SCAN_SECONDS = 30
_RETRY_SECONDS = 600
_IDLE_MS = 1_000
_SCANNED_ON_DEMAND = 200
_MOST_NAMES = 500  # beyond this many changed folders, a full scan is cheaper
_MOST_POLLED = 50
_LEAST_FOR_THE_POOL = 1_500  # new agents. Fewer are assessed faster than the pool's processes can start
_STALE_SECONDS = 2
_STALE_SECONDS_FOR_EACH = 0.05
_MOST_STALE_SECONDS = 10
_WATCHING_PROCESS = "_WUNDERLAND_WATCHER_PID"
# Restarting the watch costs a full scan, so a watch is kept this long for each folder that it covers..
_SECONDS_KEPT_FOR_A_FOLDER = 0.003

_Events = set[tuple[watchfiles.Change, str]]

logger = logging.getLogger(__name__)


# The last listings in which every folder had a row. While they are unchanged, the rows need not be counted..
_indexed_listings: list[object] = []


@dataclass(frozen=True)
class Indexing:
    done: int
    total: int


def catch_up_before_listing() -> Indexing | None:
    """Scan now, unless there are so many agents that this is better left to the watcher.

    Returns the watcher's progress if it has yet to assess some of the agents.
    """
    catalog = Catalog()
    folders = _folders(catalog)
    if folders <= _SCANNED_ON_DEMAND or not is_running():
        scan.scan()
        scan.users_if_few()
        return None
    scan.index_stale()
    listings = [catalog.listings, catalog.machines]
    if listings != _indexed_listings:
        indexed = scan.in_use(catalog).filter(gone=False).count()
        # Not every folder in a root is an agent, so the count alone might never be reached.
        if indexed < folders and (catalog.machines or any(map(catalog.named, scan.unassessed(catalog)))):
            return Indexing(indexed, folders)
        _indexed_listings[:] = listings
    return None


@contextmanager
def watching() -> Iterator[None]:
    """Run the watcher's threads. A server does so in one process, whose children are its workers."""
    stopping = threading.Event()
    threads = Watcher(stopping), AddedWatcher(stopping), StaleIndexer(stopping)
    os.environ[_WATCHING_PROCESS] = str(os.getpid())
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        del os.environ[_WATCHING_PROCESS]
        stopping.set()
        for thread in threads:
            thread.join(timeout=5)


def is_running() -> bool:
    in_parent = os.environ.get(_WATCHING_PROCESS) == str(os.getppid())
    return in_parent or any(type(thread) is Watcher for thread in threading.enumerate())


class StaleIndexer(threading.Thread):
    """Indexes what calls have written. It is a separate thread, so that no long scan delays a warning."""

    def __init__(self, stopping: threading.Event) -> None:
        super().__init__(name="indexer", daemon=True)
        self._stopping = stopping
        self._stale_since: dict[int, float] = {}

    def run(self) -> None:
        while not self._stopping.wait(_IDLE_MS / 1000):
            try:
                close_old_connections()
                self.index_due(time.monotonic())
            except Exception:  # the next round tries again
                logger.exception("The watcher could not index a write.")
        connection.close()

    def index_due(self, now: float) -> None:
        """Index what has been stale long enough. Waiting lets stamps settle, and batches writes."""
        stale = scan.stale().values_list("pk", flat=True)
        self._stale_since = {pk: self._stale_since.get(pk, now) for pk in stale}
        # The more agents are writing, the more likely each is to write again soon.
        wait = min(_STALE_SECONDS + len(stale) * _STALE_SECONDS_FOR_EACH, _MOST_STALE_SECONDS)
        for pk, since in list(self._stale_since.items()):
            if now - since >= wait and not self._stopping.is_set():
                del self._stale_since[pk]
                scan.index_if_stale(pk)


class Watcher(threading.Thread):
    """Watches the roots, and runs the periodic scan."""

    # macOS and Windows watch a whole tree with one handle. Elsewhere each folder in it costs a watch.
    _is_recursive = sys.platform in ("darwin", "win32")
    _watches_each_folder = not _is_recursive

    def __init__(self, stopping: threading.Event) -> None:
        super().__init__(name="watcher", daemon=True)
        self._stopping = stopping
        self._next_scan = 0.0

    def run(self) -> None:
        for names in self._changed_folders():
            try:
                close_old_connections()
                self._catch_up(names)
            except Exception:  # the next scan tries again
                logger.exception("The watcher could not record a change.")
        connection.close()

    def _watched(self) -> list[Path]:
        return [root for root in environment().roots if root.is_dir()]

    def _folders_in(self, root: Path) -> list[str]:
        """The folders that need their own watch. An agent's subfolders get none, as there may be many."""
        if not self._watches_each_folder:
            return []
        names = [*listing_of(root).names, shared.FOLDER]
        return list(filter(_is_real_folder, (f"{root}{os.sep}{name}" for name in names)))

    def _names_in(self, paths: list[Path], roots: list[Path]) -> set[str]:
        return {name for path in paths for root in roots if (name := _agent_folder(path, root))}

    def _arrivals(self, batch: _Events, roots: list[Path]) -> set[str]:
        """Folders that have just come into a root, and so have no watch."""
        if not self._watches_each_folder:
            return set()
        moved = {Path(path) for change, path in batch if change != watchfiles.Change.modified}
        return {path.name for path in moved if path.parent in roots and _is_real_folder(path)}

    def _catch_up(self, names: set[str]) -> None:
        if 0 < len(names) <= _MOST_NAMES:
            scan.scan(names, skip_stale=True)
        if len(names) > _MOST_NAMES or time.monotonic() >= self._next_scan:
            seconds = settings.SCAN_SECONDS
            if seconds is None:  # a scan costs in proportion to the fleet, so a large one gets fewer
                seconds = _SCAN_SECONDS * max(1, _folders(Catalog()) / 1_000)
            self._next_scan = time.monotonic() + seconds
            self._assess_in_pool()
            scan.scan()

    def _assess_in_pool(self) -> None:
        """Assess thousands of new agents in two other processes, so that requests are not slowed down."""
        catalog = Catalog()
        if not process_pool.is_for(process_pool.LARGE_BYTES) or _folders(catalog) < _LEAST_FOR_THE_POOL:
            return
        names = scan.unassessed(catalog)

        def assess(start: int) -> None:
            if not self._stopping.is_set():
                batch = partial(scan.scan, names[start : start + scan.BATCH_AGENTS])
                with suppress(Unavailable):  # the scan that follows takes what is left
                    process_pool.run(f"new agents from {start}", partial(database.in_worker, batch))

        if len(names) >= _LEAST_FOR_THE_POOL:
            with ThreadPoolExecutor(2) as threads:
                list(threads.map(assess, range(0, len(names), scan.BATCH_AGENTS)))

    def _changed_folders(self) -> Iterator[set[str]]:
        """Yield sets of changed folders' names, or when idle an empty set each second so that scans run."""
        retry_at = 0.0
        yield set()
        while not self._stopping.is_set():
            if time.monotonic() < retry_at or not (roots := self._watched()):
                self._stopping.wait(_IDLE_MS / 1000)
                yield set()
                continue
            try:
                yield from self._events(roots)
            except RuntimeError as error:  # one bad event, such as a file name that is not UTF-8
                logger.warning("Watching for edits starts again after an error: %s", error)
                self._stopping.wait(DELAY_MS / 1000)
                self._next_scan = 0.0
                yield set()
            except OSError as error:  # such as the system's limit on watches
                logger.warning("Watching for edits failed (%s). The periodic scan finds them.", error)
                retry_at = time.monotonic() + (1 if isinstance(error, FileNotFoundError) else _RETRY_SECONDS)

    def _events(self, roots: list[Path]) -> Iterator[set[str]]:
        """Yield changed folders' names until the watch has to be restarted, such as to cover a new folder.

        With many agents a restart is put off, and the new folders are polled meanwhile.
        """
        folders = [folder for root in roots for folder in self._folders_in(root)]
        kept_until = time.monotonic() + len(folders) * _SECONDS_KEPT_FOR_A_FOLDER
        unwatched: set[str] = set()
        batches = watchfiles.watch(
            *roots,
            *folders,
            watch_filter=None,
            recursive=self._is_recursive,
            debounce=_LONGEST_BATCH_MS,
            step=DELAY_MS,
            stop_event=self._stopping,
            rust_timeout=_IDLE_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        for count, batch in enumerate(batches):
            if count == 0:
                self._next_scan = 0.0  # for what changed before the watch began
                now = (folder for root in roots for folder in self._folders_in(root))
                unwatched = {Path(folder).name for folder in set(now).difference(folders)}
            unwatched |= self._arrivals(batch, roots)
            yield self._names_in([Path(path) for _, path in batch], roots) | unwatched
            if unwatched and (time.monotonic() >= kept_until or len(unwatched) > _MOST_POLLED):
                return
            replaced = any((watchfiles.Change.deleted, str(root)) in batch for root in roots)
            if replaced or roots != self._watched():
                return


class AddedWatcher(Watcher):
    """Watches added agents' folders, but not their subfolders: one may be the top of a large checkout."""

    _is_recursive = _watches_each_folder = False

    def _watched(self) -> list[Path]:
        return sorted(folder for folder in _added_by_folder() if os.path.isdir(folder))  # noqa: PTH112

    def _names_in(self, paths: list[Path], roots: list[Path]) -> set[str]:
        folders = {path.parent for path in paths if path.suffix.lower() in MARKDOWN_SUFFIXES}
        folders |= {path.parent for path in paths if path.name == "HEAD.lock"}  # git has changed HEAD
        return {name for folder, names in _added_by_folder().items() if folder in folders for name in names}

    def _catch_up(self, names: set[str]) -> None:
        if not self._next_scan:  # the watch has just begun
            self._next_scan = math.inf
            names = set(Catalog().added)
        if names:
            scan.scan(names, skip_stale=True)


def _added_by_folder() -> dict[Path, list[str]]:
    found = defaultdict(list)
    for entry in Catalog().added.values():
        runtime = entry.bound_runtime
        for folder in {runtime.folder, runtime.on_demand_folder or runtime.folder, *runtime.watched()}:
            found[folder].append(entry.id)
    return found


def _folders(catalog: Catalog) -> int:
    in_roots = max(len(listing.names) for listing in catalog.listings.values())
    return in_roots + sum(map(len, catalog.machines.values()))


def _agent_folder(path: Path, root: Path) -> str | None:
    if path.parent == root:
        return path.name
    if path.parent == root / shared.FOLDER:
        return shared.FOLDER if path.suffix == ".md" else None
    if path.parent.parent == root and path.name in (MEMORY_NAME, CONFIG_NAME):
        return path.parent.name
    return None


def _is_real_folder(path: Path | str) -> bool:
    """Links are excluded, since one leads outside the roots or to a folder that has its own watch."""
    return os.path.isdir(path) and not os.path.islink(path)  # noqa: PTH112, PTH114 - pathlib may raise
