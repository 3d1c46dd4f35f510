"""Finding the users' memories that were written from outside, such as by the library without a server.

One that is opened is observed like any other. So a scan looks only at each memory's own file, and a change to
what stands beside it in the prompt does not have every user read again.
"""

from collections.abc import Iterable
from pathlib import Path

from django.db.models import Sum

from memory.core import files
from memory.core.store import user_folders
from memory.core.store.catalog import Catalog
from memory.core.store.location import Location
from memory.models import AgentRecord, EndUser
from memory.services import database
from memory.services.index import observing, scanning

FEW = 200  # up to so many users are scanned while a page waits


def total() -> int:
    return AgentRecord.objects.filter(user_count__gt=0).aggregate(total=Sum("user_count"))["total"] or 0


def scan() -> None:
    """For every agent that has users, or a folder for them."""
    catalog = Catalog()
    records = scanning.in_use(catalog).filter(gone=False, machine="")
    for pk, root, folder, count in records.values_list("pk", "root", "folder", "user_count"):
        has_users = count or files.stamp(f"{root}/{folder}/{user_folders.USERS}")
        if has_users and (location := catalog.locate(Path(root), folder)):
            scan_agent(pk, location)


def scan_agent(record_id: int, agent: Location) -> None:
    if not agent.may_have_users:
        return
    rows = EndUser.objects.filter(agent=record_id).values_list("memory__name", "name", "file_stamp")
    known = set()
    changed = []
    for memory, user, stamp in rows.iterator():
        known.add(memory)
        if _stamp(f"{agent.folder}/{memory}") != stamp:
            changed.append(user)
    new = (each for each in user_folders.memory_names(agent.folder) if each not in known)
    _observe(agent, [*changed, *filter(None, (user_folders.user_of(agent.folder, each) for each in new))])


def _observe(agent: Location, users: Iterable[str]) -> None:
    for user in users:
        location = agent.of_user(user)
        with scanning.logging_failure(location):
            stamp = _stamp(str(location.memory_path))
            if not user_folders.has_written(agent.folder, user) and not _is_known(location):
                continue  # erased since the scan began
            memory, _ = observing.observe(location)
            if stamp is not None:
                with database.bookkeeping():
                    EndUser.objects.filter(memory=memory).update(file_stamp=stamp)


def _is_known(location: Location) -> bool:
    return EndUser.objects.filter(
        agent__root=str(location.root), agent__folder=location.name, memory__name=location.memory
    ).exists()


def _stamp(path: str) -> str | None:
    """Empty with no file, and None for one so fresh that another edit could leave its stamp the same."""
    stamp = files.stamp(path)
    if stamp is None:
        return ""
    return None if stamp.recent else f"{stamp.inode} {stamp.size} {stamp.modified_ns} {stamp.changed_ns}"
