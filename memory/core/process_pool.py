"""Work on a large text, done in a process apart from the server's.

It may compute for many seconds. In a thread it would hold the interpreter's lock, which every other agent's
request needs hundreds of times. The processes start when they are needed, and end after a minute of rest.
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
_REST_SECONDS = 60

_T = TypeVar("_T")


class _Worker:
    """One process, with an executor of its own: that fails all its work when one of its processes dies."""

    prepare: Callable[[], None] | None = None

    def __init__(self) -> None:
        self._executor: ProcessPoolExecutor | None = None
        self._resting = threading.Timer(0, self.end)
        self._guard = threading.Lock()

    def do(self, work: Callable[[], _T]) -> _T:
        self._resting.cancel()
        try:
            with self._guard:
                spawning = multiprocessing.get_context("spawn")  # a fork would copy the other threads' locks
                self._executor = self._executor or ProcessPoolExecutor(
                    1, spawning, _begin, (_Worker.prepare,)
                )
                return self._executor.submit(work).result()
        except BrokenExecutor as error:
            self.end()
            raise Unavailable(
                "The process that handles large changes stopped, perhaps for lack of RAM. Read the memory "
                "to see whether the change was saved."
            ) from error
        finally:
            self._resting = threading.Timer(_REST_SECONDS, self.end)
            self._resting.daemon = True
            self._resting.start()

    def end(self) -> None:
        with self._guard:
            if self._executor:
                self._executor.shutdown()
                self._executor = None


_idle: LifoQueue[_Worker] = LifoQueue()  # the last to be used is the likeliest to have a process


def allow(prepare: Callable[[], None]) -> None:
    """For a process that serves many agents. Each new process first runs `prepare`."""
    if _Worker.prepare is None:
        for _ in range(_PROCESSES):
            _idle.put(_Worker())
    _Worker.prepare = prepare


def is_for(size: int) -> bool:
    return size >= LARGE_BYTES and _Worker.prepare is not None


def end_idle() -> None:
    """For a server that is stopping. A process that is still at work ends with it."""
    ended = []
    with suppress(Empty):
        while True:
            ended.append(_idle.get_nowait())
    for worker in ended:
        worker.end()
        _idle.put(worker)  # a thread that still comes for one must not wait for ever


def run(agent: str, work: Callable[[], _T]) -> _T:
    """`work` and its result are pickled. An agent gets one process at a time, and leaves the other free."""
    refusal = "A large change to this agent is under way, so nothing was done. Try again in a moment."
    with lock_queues.turn(f"apart {agent}", files.LOCK_SECONDS, refusal):
        worker = _idle.get()
        try:
            return worker.do(work)
        finally:
            _idle.put(worker)


def _begin(prepare: Callable[[], None] | None) -> None:
    end_with_parent()
    if prepare:
        prepare()


def end_with_parent() -> None:
    """A server that is killed cannot tell its processes to stop."""

    def wait_and_end() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait_and_end, daemon=True).start()
