"""Brings many agents' rows up to date: stale ones, those whose files look changed, and new ones."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

from django.db import OperationalError
from django.db.models import Q, QuerySet, Sum

from memory.core import files, lock_queues, process_pool
from memory.core.errors import Busy, NotFound
from memory.core.store import dead_paths, shared, user_folders
from memory.core.store.catalog import Catalog
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.models import AgentRecord, EndUser, MemoryRecord
from memory.models.agents import shared_in
from memory.services import copied_folders, database
from memory.services.index import agent_projects, catch_up, new_agents, project_checks, summary
from memory.services.progress import Track, untracked

FEW_USERS = 200  # the most users that are scanned while a page waits

BATCH_AGENTS = 250
_BATCH_BYTES = 2_000_000

# Each memory's stored `files_digest`, by name. An empty digest forces a read, and None skips the memory.
_Digests = dict[str, str | None]

logger = logging.getLogger(__name__)


def in_use(catalog: Catalog) -> QuerySet[AgentRecord]:
    """The agents of the current roots, and added and synced ones. Others, such as the demo's, are hidden."""
    places = [entry.place for entry in catalog.added.values()]
    added = Q(root__in=[str(root) for root, _ in places], folder__in=[name for _, name in places])
    under_roots = Q(
        root__in=[*map(str, catalog.environment.roots), str(shared.folder_of(catalog.environment))]
    )
    return AgentRecord.objects.filter(under_roots | added | Q(machine__gt=""))


def unassessed(catalog: Catalog) -> list[str]:
    """The names of this machine's agents that have no row yet."""
    known = set(in_use(catalog).filter(machine="").values_list("folder", flat=True))
    return [name for name in catalog.local_names() if name not in known]


def stale() -> QuerySet[MemoryRecord]:
    """The memories whose findings and totals have yet to be derived, as after a write."""
    return MemoryRecord.objects.filter(Q(agent__gone=False) | Q(unindexed_from__gt=0), files_digest="")


def index_stale() -> None:
    for pk in stale().values_list("pk", flat=True):
        index_if_stale(pk)


def index_if_stale(memory_pk: int) -> None:
    found = stale().filter(pk=memory_pk).values_list("agent__root", "agent__folder", "name", "end_user__name")
    for root, folder, name, user in found:
        if agent := Catalog().locate(Path(root), folder):
            with _logging_failure(agent):
                location = agent.of_user(user) if user else agent.of(name)
                if agent.listed:
                    _observe(location, files.stamp(location.memory_path))
                else:  # `scan` follows a rename, or records the deletion
                    catch_up.index_without_file(location)


def scan(names: Collection[str] | None = None, track: Track = untracked, *, skip_stale: bool = False) -> None:
    """Observe each memory whose files look changed. `names` limits the scan to those folders of the roots.

    Users' memories are left to `all_users`, unless they are stale.
    """
    catalog = Catalog()
    unreadable = [str(root) for root, listing in catalog.listings.items() if not listing.readable]
    records = in_use(catalog).exclude(root__in=unreadable)
    wanted = catalog.local_names() if names is None else list(names)
    locations = catalog.each_named(track(wanted, "Reading agents"))
    if names is None:
        locations = chain(locations, catalog.mirrored(), catalog.shared())
    else:
        named = Q(folder__in=names, machine="") & ~Q(runtime=shared.SharedFile.name)
        if shared.FOLDER in names:
            locations = chain(locations, catalog.shared())
            named |= Q(runtime=shared.SharedFile.name)
        records = records.filter(named)
    digests: dict[tuple[str, str], _Digests] = defaultdict(dict)
    attached: dict[tuple[str, str], list[str]] = {}
    own = MemoryRecord.objects.filter(agent__in=records, end_user=None)
    for root, folder, shared_names, name, digest, settled in own.values_list(
        "agent__root", "agent__folder", "agent__shared_names", "name", "files_digest", "settled"
    ):
        if shared_names:
            attached[root, folder] = shared_in(shared_names)
        trusted = digest if settled else ""
        digests[root, folder][name] = None if skip_stale and not digest else trusted
    counting = summary.counting_settings(catalog.environment)
    batch = _Batch(counting)
    added = []
    for location in locations:
        if not (location.runtime.documented or location.machine):
            added.append(location)
        place = str(location.root), location.name
        known = digests.pop(place, None)
        with _logging_failure(location):
            location.runtime.refresh()
            project_checks.refresh(location)
            if known is None:
                batch.add(location)
                continue
            if names is not None and known.get(location.memory):
                # An agent that was named is read even if its stamps are unchanged.
                known[location.memory] = ""
            _observe_changed(location, known, attached.get(place, []), counting)
    batch.save()
    agent_projects.assign(added)
    _note_the_missing(catalog, digests)
    copied_folders.settle_all()
    if names is None:
        dead_paths.keep_only(catalog.environment, catalog.added)
        index_stale()


def refresh(record: AgentRecord, location: Location) -> None:
    """Like `scan`, for one agent that already has a row."""
    rows = record.own_memories.values_list("name", "files_digest", "settled")
    digests: _Digests = {name: digest if settled else "" for name, digest, settled in rows}
    _observe_changed(location, digests, record.shared, summary.counting_settings(location.environment))


def _observe_changed(agent: Location, digests: _Digests, shared_names: list[str], counting: str) -> None:
    for location in map(agent.of, dict.fromkeys([*agent.runtime.memories(), *digests])):
        stamps = location.stamps(shared_names)
        if digests.get(location.memory, "") not in (None, summary.files_digest(location, stamps, counting)):
            _observe(location, stamps.values[0])


def _observe(location: Location, file: files.Stamp | None) -> None:
    if file and process_pool.is_for(file.size):
        process_pool.run(location.id, partial(database.in_worker, partial(_observe, location, None)))
    else:
        catch_up.observe(location)


class _Batch:
    """Adds several new agents in one transaction, which is kept short enough not to delay a save."""

    def __init__(self, counting: str) -> None:
        self.counting = counting
        self.waiting: list[list[Snapshot]] = []
        self.size = 0

    def add(self, location: Location) -> None:
        snapshots = [Snapshot.take(each) for each in location.of_each_memory()]
        self.waiting.append(snapshots)
        self.size += sum(len(snapshot.contents.data) for snapshot in snapshots if snapshot.contents)
        if len(self.waiting) >= BATCH_AGENTS or self.size >= _BATCH_BYTES:
            self.save()

    def save(self) -> None:
        agents = self.waiting
        if not agents:
            return
        self.waiting = []
        self.size = 0
        followed = new_agents.follow_renames([snapshots[0] for snapshots in agents])
        for location in followed:
            with _logging_failure(location):
                catch_up.observe(location)
        agents = [snapshots for snapshots in agents if snapshots[0].location not in followed]
        try:
            new_agents.add(agents, self.counting)
        except OperationalError:
            raise
        except Exception:  # most likely, a request or another process has added one of them meanwhile
            for snapshot in chain.from_iterable(agents):
                with _logging_failure(snapshot.location):
                    catch_up.observe(snapshot.location)


def _note_the_missing(catalog: Catalog, places: Iterable[tuple[str, str]]) -> None:
    for root, folder in places:
        for record in AgentRecord.objects.filter(root=root, folder=folder):
            if (location := catalog.locate(Path(root), folder)) is None:  # a synced agent's folder is gone
                AgentRecord.objects.filter(pk=record.pk, gone=False).update(gone=True)
            elif not record.gone or catalog.named(folder):
                with suppress(NotFound):  # its row has just moved to a renamed folder
                    catch_up.observe(location)


def users_if_few() -> None:
    counts = AgentRecord.objects.filter(user_count__gt=0).aggregate(total=Sum("user_count", default=0))
    if counts["total"] <= FEW_USERS:
        all_users(FEW_USERS)


def all_users(most: int | None = None) -> None:
    """Observe the users' memories that were written from outside, such as by the library without a server.

    Only each memory's own file is checked, so that a change to a config does not cause every user to be read
    again.
    """
    catalog = Catalog()
    records = in_use(catalog).filter(gone=False, machine="")
    for pk, root, folder, count in records.values_list("pk", "root", "folder", "user_count"):
        has_users = count or files.stamp(f"{root}/{folder}/{user_folders.USERS}")
        if has_users and (location := catalog.locate(Path(root), folder)):
            users_of(pk, location, most)


def users_of(record_id: int, agent: Location, most: int | None = None) -> None:
    """Observe one agent's changed users. If its folder is missing, no deletions are recorded."""
    if agent.may_have_users and files.stamp(agent.folder):
        for location in map(agent.of_user, islice(_changed_users(record_id, agent.folder), most)):
            with _logging_failure(location):
                catch_up.observe(location)


def _changed_users(record_id: int, folder: Path) -> Iterator[str]:
    """Yield the users whose files changed. Each is looked up late, so an erased one is not recreated."""
    users = EndUser.objects.filter(agent=record_id)
    stamps = dict(users.values_list("memory__name", "memory__file_stamp"))
    for memory, stamp in stamps.items():
        if summary.stamp_text(files.stamp(f"{folder}/{memory}")) != stamp:
            changed = users.filter(memory__agent=record_id, memory__name=memory)
            yield from changed.values_list("name", flat=True)
    for memory in user_folders.memory_names(folder):
        if memory not in stamps and (user := user_folders.user_of(folder, memory)):
            yield user


@contextmanager
def _logging_failure(location: Location) -> Iterator[None]:
    try:
        with lock_queues.impatient():
            yield
    except Busy:  # another thread is recording a change to it
        pass
    except OperationalError:
        raise
    except Exception:  # one agent must not keep the others off the list
        logger.exception("The agent %s could not be indexed.", location.id)
