"""Erases an end user or deletes a whole agent, as thoroughly as a purge removes a text.

The files are deleted before the rows. If the process dies in between, nothing restores the files, and a
second attempt finishes the work.
"""

import os
import shutil
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

from django.db.models import QuerySet

from memory.core import files
from memory.core.errors import InvalidInput
from memory.core.store import discovery, user_folders
from memory.core.text import PURGED
from memory.models import (
    Action,
    AgentRecord,
    Caller,
    Correction,
    CorrectionResult,
    Erased,
    MemoryRecord,
    Notification,
    Purge,
    Role,
)
from memory.services import access, audit, copied_folders, transactions
from memory.services.access import OpenAgent
from memory.services.agents import added_agents, shared_memories
from memory.services.index import end_users, scan
from memory.services.oversight import purges, vacuum

_USERS_AT_ONCE = 200  # per transaction, so that other agents can write in between
_ATTEMPTS = 10


def erase_user(agent: OpenAgent) -> Purge:
    """Erase the user for whom `agent` was opened."""
    agent.require(Role.ADMIN)
    location = agent.snapshot.location
    if location.user is None:
        raise InvalidInput("Name the user to erase.")
    folder = location.memory_path.parent
    rows = agent.record.memories.filter(name=location.memory)
    done = Purge(author=agent.actor.name, erased=Erased.USER, length=0, files=int(agent.snapshot.has_file))
    has_folder = files.stamp(folder) and not folder.is_symlink()
    with files.locked(location.memory_path) if has_folder else nullcontext():
        user_folders.empty(location.folder, location.user)
        forget_user(agent.record, location.memory, done)
    if has_folder:
        with suppress(OSError):
            folder.rmdir()
    if agent.record.gone:
        done.problems = [
            f"The folder of {agent.id} is gone, and may still have this user's file. Erase the user again "
            "once the folder is back. If it is gone for good, delete the agent."
        ]
    if done.pk is None:
        done.compacted = purges.compact_files()  # an earlier attempt may not have finished this
        return done
    if rows.exists() or files.stamp(location.memory_path):
        done.problems.append(
            "The agent has served this user again since the erasure. Stop the program that does so, and "
            "erase the user again."
        )
    return purges.conclude(done, done.problems)


def delete_agent(agent: OpenAgent) -> Purge:
    """Delete an agent with its users, history, tokens and roles, and the files in `files_to_delete`."""
    agent.require(Role.ADMIN)
    if agent.snapshot.location.user:
        raise InvalidInput("This deletes a whole agent. To remove one user, erase them.")
    record = agent.record
    scan.index_stale()  # so that the audit log has its users' last writes
    if record.is_shared:
        shared_memories.require_detached(agent, "would lose this memory")
    location = agent.snapshot.location
    copied_folders.hand_down(record)
    if added_agents.is_removable(agent):
        access.require_admin(agent.actor)
        discovery.unregister(location.name)
    path = files_to_delete(agent)
    done = Purge(author=agent.actor.name, erased=Erased.AGENT, length=0, rows=1)
    for _ in range(_ATTEMPTS):  # a concurrent write may recreate the folder and its row
        with files.locked(location.memory_path) if record.is_shared else nullcontext():
            _delete_files(path)
            for each in AgentRecord.objects.filter(root=record.root, folder=record.folder):
                forget_agent(each, done)
        if path is None or not os.path.lexists(path):
            return purges.conclude(done, [])
    return purges.conclude(
        done, [f"Another program keeps writing to {path}. Stop that program, and delete the agent again."]
    )


def files_to_delete(agent: OpenAgent) -> Path | None:
    """The folder or file that is deleted with an agent. None if the files belong to another runtime."""
    location = agent.snapshot.location
    if location.is_shared:
        return location.memory_path
    is_ours = location.machine or location.root in location.environment.roots
    return location.folder if is_ours else None


def remains(done: Purge) -> list[str]:
    """The problems that keep an erasure from being complete."""
    if done.compacted:
        return list(done.problems)
    retried = "The server retries every few minutes. To retry now, erase again."
    return [*done.problems, f"{vacuum.obstacle()} {retried}"]


def forget_agent(record: AgentRecord, done: Purge) -> None:
    """Delete an agent's rows, and save `done`."""

    def forget_users(ids: list[int]) -> None:
        memories = record.memories.filter(end_user__in=ids)
        _lock(record, memories)
        _forget_corrections(memories)
        end_users.remove(record, record.end_users.filter(pk__in=ids))

    def forget_the_rest() -> None:
        _lock(record, record.memories.all())
        _forget_corrections(record.memories.all())
        Notification.objects.filter(payload__agent=record.agent_id).delete()
        audit.record(done.author, Action.ERASE, "Deleted for good", record)
        AgentRecord.objects.filter(pk=record.pk).delete()
        done.save()

    users = record.end_users.values_list("pk", flat=True)
    while len(ids := list(users[:_USERS_AT_ONCE])) == _USERS_AT_ONCE:
        transactions.retried(partial(forget_users, ids))
    transactions.retried(forget_the_rest)


def forget_user(record: AgentRecord, memory_name: str, done: Purge) -> None:
    """Delete a user's rows, and save `done` if there were any."""
    transactions.retried(partial(_forget_user, record, memory_name, done))


def _forget_user(record: AgentRecord, memory_name: str, done: Purge) -> None:
    memories = record.memories.filter(name=memory_name)
    _lock(record, memories)
    memory = memories.first()
    if memory is None:
        return
    done.rows = 1 + memory.versions.count() + memory.proposals.count()
    _forget_corrections(memories)
    Notification.objects.filter(payload__memory=memory.label).delete()
    for purge in Purge.objects.exclude(problems=[]):  # a problem may name the user's folder
        purge.problems = [each.replace(Path(memory.name).parent.name, PURGED) for each in purge.problems]
        purge.save(update_fields=["problems"])
    audit.record(done.author, Action.ERASE, "Erased", memory)
    end_users.remove(record, record.end_users.filter(memory=memory))
    done.save()


def _lock(record: AgentRecord, memories: QuerySet[MemoryRecord]) -> None:
    """Lock the rows, so that no call adds more. Calls lock in the same order, so a deadlock is rare."""
    callers = Caller.objects.filter(memory__in=memories)
    for rows in (callers, AgentRecord.objects.filter(pk=record.pk), memories):
        list(rows.select_for_update().values_list("pk"))


def _forget_corrections(memories: QuerySet[MemoryRecord]) -> None:
    """Delete the corrections that reached only these memories, since they may quote them."""
    elsewhere = CorrectionResult.objects.exclude(memory__in=memories).values("correction")
    Correction.objects.filter(results__memory__in=memories).exclude(pk__in=elsewhere).delete()


def _delete_files(path: Path | None) -> None:
    if path is None:
        return
    with files.writing_to(path):
        if not path.is_dir() or path.is_symlink():
            path.unlink(missing_ok=True)
            files.discard(files.staging_path(path))
            return
        for _ in range(_ATTEMPTS):  # concurrent writes may add and remove files
            shutil.rmtree(path, ignore_errors=True)
        if os.path.lexists(path):
            shutil.rmtree(path)  # this time, let the error name the cause
