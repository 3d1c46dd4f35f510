"""Erasing an end user, or deleting a whole agent, to the standard of a purge.

The files go first. If the process dies before the rows do, nothing brings the files back, and doing it again
finishes the work.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from django.db import transaction
from django.db.models import QuerySet

from memory.core import files
from memory.core.errors import InvalidInput
from memory.core.store import discovery, user_folders
from memory.core.text import PURGED
from memory.models import (
    Action,
    Correction,
    CorrectionResult,
    Erased,
    MemoryRecord,
    Notification,
    Purge,
    Role,
)
from memory.services import access, audit
from memory.services.access import OpenAgent
from memory.services.agents import adding, sharing
from memory.services.index import end_users
from memory.services.oversight import purging

_USERS_AT_ONCE = 200  # so that other agents' writes get in between


def erase_user(agent: OpenAgent) -> Purge:
    """The agent is open at the user. If nothing is held about them, the result has no `rows`."""
    agent.require(Role.ADMIN)
    location = agent.snapshot.location
    if location.user is None:
        raise InvalidInput("Name the user to erase.")
    folder = location.memory_path.parent
    rows = agent.record.memories.filter(name=location.memory)
    done = Purge(author=agent.actor.name, erased=Erased.USER, length=0, files=int(agent.snapshot.has_file))
    if files.stamp(folder) and not folder.is_symlink():
        with files.locked(location.memory_path):
            user_folders.empty(location.folder, location.user)
            _forget_user(agent, done)
        with suppress(OSError):
            folder.rmdir()
    else:
        user_folders.empty(location.folder, location.user)
        _forget_user(agent, done)
    if agent.record.gone:
        done.problems = [
            f"The folder of {agent.id} is gone, and may still have their file. Erase them again once it is "
            "back. If it is gone for good, delete the agent."
        ]
    if done.pk is None:
        done.compacted = purging.compact_files()  # an earlier try may have left that to do
        return done
    if rows.exists() or files.stamp(location.memory_path):
        done.problems.append("The agent has served this user again since. Stop that, and erase them again.")
    return purging.conclude(done, done.problems)


def delete_agent(agent: OpenAgent) -> Purge:
    """Its users, history, tokens and roles go, and its files if `files_to_delete` says that they are ours."""
    agent.require(Role.ADMIN)
    if agent.snapshot.location.user:
        raise InvalidInput("This deletes a whole agent. To remove one user, erase them.")
    record = agent.record
    if record.is_shared:
        sharing.require_detached(agent, "would lose this memory")
    done = Purge(author=agent.actor.name, erased=Erased.AGENT, length=0, rows=1)
    _delete_files(agent)
    while ids := list(record.end_users.values_list("pk", flat=True)[:_USERS_AT_ONCE]):
        with transaction.atomic():
            _forget_corrections(record.memories.filter(end_user__in=ids))
            end_users.remove(record, record.end_users.filter(pk__in=ids))
    with transaction.atomic():
        _forget_corrections(record.memories.all())
        Notification.objects.filter(payload__agent=record.agent_id).delete()
        audit.record(agent.actor.name, Action.ERASE, "Deleted for good", record)
        record.delete()
        done.save()
    return purging.conclude(done, [])


def files_to_delete(agent: OpenAgent) -> Path | None:
    """The folder or file that goes with an agent. None for another runtime's, which are that program's."""
    location = agent.snapshot.location
    if location.is_shared:
        return location.memory_path
    is_ours = location.machine or location.root in location.environment.roots
    return location.folder if is_ours else None


def remains(done: Purge) -> list[str]:
    """What keeps an erasure from being complete."""
    in_log = (
        "Another program has the database open, so its files still have what was deleted. "
        "The server tries again every few minutes, and so does erasing again."
    )
    return [*done.problems, *([] if done.compacted else [in_log])]


@transaction.atomic
def _forget_user(agent: OpenAgent, done: Purge) -> None:
    record = agent.record
    memories = record.memories.filter(name=agent.snapshot.location.memory)
    memory = memories.first()
    if memory is None:
        return
    done.rows = 1 + memory.versions.count() + memory.proposals.count()
    _forget_corrections(memories)
    Notification.objects.filter(payload__memory=memory.label).delete()
    for purge in Purge.objects.exclude(problems=[]):  # they may have the name of the user's folder
        purge.problems = [each.replace(Path(memory.name).parent.name, PURGED) for each in purge.problems]
        purge.save(update_fields=["problems"])
    audit.record(agent.actor.name, Action.ERASE, "Erased", memory)
    end_users.remove(record, record.end_users.filter(memory=memory))
    done.save()


def _forget_corrections(memories: QuerySet[MemoryRecord]) -> None:
    """A correction's words are theirs, unless it was made to another memory too."""
    elsewhere = CorrectionResult.objects.exclude(memory__in=memories).values("correction")
    Correction.objects.filter(results__memory__in=memories).exclude(pk__in=elsewhere).delete()


def _delete_files(agent: OpenAgent) -> None:
    location = agent.snapshot.location
    if adding.is_removable(agent):
        access.require_admin(agent.actor)
        discovery.unregister(location.name)
    path = files_to_delete(agent)
    if path is None or not os.path.lexists(path):
        return
    with files.writing_to(path):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
