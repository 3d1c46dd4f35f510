"""Work on a large text, done in a process apart from the server's.

It may compute for many seconds. In a thread it would hold the interpreter's lock, which every other agent's
request needs hundreds of times. The processes start when they are needed, and end after a minute of rest.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from memory.core import files, queues
from memory.core.errors import Unavailable, WunderlandError, from_code

LARGE_BYTES = 200_000

_PROCESSES = 2
_REST_SECONDS = 60

_T = TypeVar("_T")


class _Pool:
    def __init__(self) -> None:
        self.prepare: Callable[[], None] | None = None
        self._executor: ProcessPoolExecutor | None = None
        self._running = 0
        self._resting = threading.Timer(0, self._end)
        self._guard = threading.Lock()

    @contextmanager
    def in_use(self) -> Iterator[ProcessPoolExecutor]:
        with self._guard:
            self._resting.cancel()
            self._running += 1
            spawning = multiprocessing.get_context("spawn")  # a fork would copy the other threads' locks
            executor = self._executor or ProcessPoolExecutor(_PROCESSES, spawning, _begin, (self.prepare,))
            self._executor = executor
        try:
            yield executor
        except BrokenExecutor as error:
            with self._guard:
                self._executor = None if self._executor is executor else self._executor
            raise Unavailable(
                "The process for large changes ended, perhaps for lack of RAM. "
                "Read the memory to see whether the change was saved."
            ) from error
        finally:
            with self._guard:
                self._running -= 1
                self._resting.cancel()
                self._resting = threading.Timer(_REST_SECONDS, self._end)
                self._resting.daemon = True
                self._resting.start()

    def _end(self) -> None:
        with self._guard:
            if self._executor and not self._running:
                self._executor.shutdown(wait=False)
                self._executor = None


_pool = _Pool()


def allow(prepare: Callable[[], None]) -> None:
    """For a process that serves many agents. Each new process first runs `prepare`."""
    _pool.prepare = prepare


def is_for(size: int) -> bool:
    return size >= LARGE_BYTES and _pool.prepare is not None


def run(agent: str, work: Callable[[], _T]) -> _T:
    """`work` and its result are pickled. An agent gets one process at a time, and leaves the other free."""
    refusal = "A large change to this agent is under way, so nothing was done. Try again in a moment."
    with queues.turn(f"apart {agent}", files.LOCK_SECONDS, refusal), _pool.in_use() as executor:
        result, error = executor.submit(_outcome, work).result()
    if error:
        raise from_code(error["code"], error["message"], error)
    found: _T = result
    return found


def _outcome(work: Callable[[], Any]) -> tuple[Any, dict[str, Any] | None]:
    """Not every error of ours can be pickled."""
    try:
        return work(), None
    except WunderlandError as error:
        return None, error.describe()


def _begin(prepare: Callable[[], None] | None) -> None:
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    if prepare:
        prepare()


def _end_with_the_server() -> None:
    """A server that is killed cannot tell its processes to stop."""
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
