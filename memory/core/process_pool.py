"""Runs work on large texts in separate processes.

Such work may compute for many seconds. In a thread it would hold the GIL, and slow down every other agent's
requests. A process starts when it is needed, and stops after a minute without work.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from queue import Empty, LifoQueue
from typing import TypeVar

from memory.core import files, lock_queues
from memory.core.errors import Unavailable

LARGE_BYTES = 200_000

_PROCESSES = 2
_IDLE_SECONDS = 60

_T = TypeVar("_T")


class _Worker:
    """One process. Each has its own executor, because an executor fails all its work if a process dies."""

    prepare: Callable[[], None] | None = None

    def __init__(self) -> None:
        self._executor: ProcessPoolExecutor | None = None
        self._idle_timer = threading.Timer(0, self.end)
        self._guard = threading.Lock()

    def do(self, work: Callable[[], _T]) -> _T:
        self._idle_timer.cancel()
        try:
            with self._guard:
                spawning = multiprocessing.get_context("spawn")  # a fork would copy the other threads' locks
                self._executor = self._executor or ProcessPoolExecutor(
                    1, spawning, _initialize_process, (_Worker.prepare,)
                )
                return self._executor.submit(work).result()
        except BrokenExecutor as error:
            self.end()
            raise Unavailable(
                "The process that handles large changes stopped, perhaps for lack of RAM. Read the memory "
                "to see whether the change was saved."
            ) from error
        finally:
            self._idle_timer = threading.Timer(_IDLE_SECONDS, self.end)
            self._idle_timer.daemon = True
            self._idle_timer.start()

    def end(self) -> None:
        with self._guard:
            if self._executor:
                self._executor.shutdown()
                self._executor = None


# The most recently used worker is the likeliest to have a live process.
_idle: LifoQueue[_Worker] = LifoQueue()


def allow(prepare: Callable[[], None]) -> None:
    """Enable the pool, as a server does. Each new process first runs `prepare`."""
    if _Worker.prepare is None:
        for _ in range(_PROCESSES):
            _idle.put(_Worker())
    _Worker.prepare = prepare


def is_for(size: int) -> bool:
    """Whether work on a text of this size should go to the pool."""
    return size >= LARGE_BYTES and _Worker.prepare is not None


def end_idle() -> None:
    """Stop the idle processes when the server stops. A busy process exits when its parent does."""
    ended = []
    with suppress(Empty):
        while True:
            ended.append(_idle.get_nowait())
    for worker in ended:
        worker.end()
        _idle.put(worker)  # so that a late request for a worker does not block forever


def run(agent: str, work: Callable[[], _T]) -> _T:
    """Run `work` in the pool. `work` and its result are pickled.

    An agent gets one process at a time, so that the other process stays free for other agents.
    """
    refusal = "A large change to this agent is under way, so nothing was done. Try again in a moment."
    with lock_queues.turn(f"apart {agent}", files.LOCK_SECONDS, refusal):
        worker = _idle.get()
        try:
            return worker.do(work)
        finally:
            _idle.put(worker)


def _initialize_process(prepare: Callable[[], None] | None) -> None:
    end_with_parent()
    if prepare:
        prepare()


def end_with_parent() -> None:
    """Exit when the parent process exits, since a killed server cannot stop its child processes."""

    def wait_and_end() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait_and_end, daemon=True).start()
