"""Transactions for frequent writes: how long they wait for a lock, and which of them skip the fsync."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from django.db import Error, OperationalError, connection, transaction

from memory.services import database

_LONGEST_PAUSE_SECONDS = 0.1
_BRIEF_WAIT_SECONDS = 2
_REPEATED_WAIT_SECONDS = 0.05
_ATTEMPTS = 10

_T = TypeVar("_T")

# In seconds. None means the database's usual timeout.
_patience = ContextVar[float | None]("patience", default=None)
_was_busy = threading.Event()  # set if the last `writing` block failed


class Overtaken(Exception):
    """Another thread or process changed a memory's rows after they were read, so nothing was written."""


@contextmanager
def writing() -> Iterator[None]:
    """A transaction for frequent writes. It queues for SQLite's lock, and obeys `short_lock_timeout`."""
    try:
        with _in_turn(), transaction.atomic():
            if connection.vendor == "postgresql" and _patience.get() is not None:
                _execute(f"SET LOCAL lock_timeout = {_BRIEF_WAIT_SECONDS * 1000}")
            yield
        _was_busy.clear()
    except OperationalError:
        _was_busy.set()
        if _patience.get() is not None:  # later writes in this `short_lock_timeout` block give up sooner
            _patience.set(_REPEATED_WAIT_SECONDS)
            with suppress(Error):
                _apply_patience()
        raise


@contextmanager
def atomic_without_fsync() -> Iterator[None]:
    """Like `writing`, but without fsync, so a power cut may undo it. For logs, counters and the like."""
    # An outer transaction keeps its own setting.
    vendor = None if connection.in_atomic_block else connection.vendor
    if vendor == "sqlite":
        _execute("PRAGMA synchronous=NORMAL")
    try:
        with writing():
            if vendor == "postgresql":
                _execute("SET LOCAL synchronous_commit = off")
            yield
    finally:
        if vendor == "sqlite":
            _execute("PRAGMA synchronous=FULL")


def retried(work: Callable[[], _T]) -> _T:
    """Run `work` in a transaction, and retry after a deadlock or a foreign key violation.

    This is for changing or deleting many rows that calls may be using at the same time.
    """
    for _ in range(_ATTEMPTS - 1):
        try:
            with writing():
                return work()
        except Error as error:
            if not database.is_collision(error):
                raise
    with writing():
        return work()


def short_lock_timeout() -> AbstractContextManager[None]:
    """For optional writes. On a locked database the first fails after 2 s, and later ones at once."""
    if _patience.get() is not None:
        return nullcontext()
    return _waiting_at_most(_REPEATED_WAIT_SECONDS if _was_busy.is_set() else _BRIEF_WAIT_SECONDS)


@contextmanager
def giving_way() -> Iterator[None]:
    """Pause after one of many transactions in a row, so that SQLite's other writers can get its lock."""
    began = time.monotonic()
    yield
    if connection.vendor == "sqlite":
        time.sleep(min(3 * (time.monotonic() - began), _LONGEST_PAUSE_SECONDS))


@contextmanager
def _in_turn() -> Iterator[None]:
    """Queue this process's writers. SQLite only polls for its lock, which could starve a thread."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    seconds, began = _sqlite_patience(), time.monotonic()
    writer = _sqlite_writer(os.getpid())
    if not writer.acquire(timeout=seconds):
        raise OperationalError("database is locked")
    try:
        waited = time.monotonic() - began
        with _waiting_at_most(seconds - waited) if waited > _REPEATED_WAIT_SECONDS else nullcontext():
            yield
    finally:
        writer.release()


@cache
def _sqlite_writer(process: int) -> threading.Lock:
    """One lock for each process id, since a forked child could inherit a lock that is held."""
    return threading.Lock()


@contextmanager
def _waiting_at_most(seconds: float) -> Iterator[None]:
    """Set the block's lock timeout. On PostgreSQL `writing` sets it per transaction, for PgBouncer."""
    token = _patience.set(max(seconds, 0))
    try:
        _apply_patience()
        yield
    finally:
        _patience.reset(token)
        with suppress(Error):  # the connection may be lost, and a new one gets the usual timeout
            _apply_patience()


def _apply_patience() -> None:
    if connection.vendor == "sqlite":
        _execute(f"PRAGMA busy_timeout={_sqlite_patience() * 1000:.0f}")


def _sqlite_patience() -> float:
    usual: float = connection.settings_dict["OPTIONS"].get("timeout", 5)
    wanted = _patience.get()
    return usual if wanted is None else min(wanted, usual)


def _execute(setting: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(setting)
