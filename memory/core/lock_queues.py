"""First-come, first-served queues for threads that want the same lock.

A thread keeps waiting as long as its queue moves. A queue that has not moved for a while is *stuck*. A server
lets only a few threads wait in stuck queues and refuses the rest. Otherwise one held lock could use up all of
the server's threads.
"""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from memory.core.errors import Busy

STUCK_AFTER_SECONDS = 2.0
MOST_STUCK_IN_ONE_QUEUE = 2
MOST_STUCK = 4

_POLL_SECONDS = 0.05


@dataclass
class _Queue:
    places: deque["Place"] = field(default_factory=deque)
    moved_at: float = field(default_factory=time.monotonic)


_guard = threading.Lock()
_queues: dict[str, _Queue] = {}
_stuck: set["Place"] = set()
_is_server = threading.Event()
_is_impatient = ContextVar("is_impatient", default=False)


class Place:
    """One thread's place in a queue."""

    def __init__(self, queue: _Queue, seconds: float, refusal: str) -> None:
        self.queue = queue
        self.is_first = threading.Event()
        self.was_served = False
        self._deadline = time.monotonic() + seconds
        self._refusal = refusal

    def wait_on(self) -> None:
        """Check that this thread may keep waiting, and raise `Busy` if it may not."""
        now = time.monotonic()
        with _guard:
            _stuck.discard(self)
            is_stuck = now - self.queue.moved_at > STUCK_AFTER_SECONDS
            if now > self._deadline or (is_stuck and not self._has_room()):
                raise Busy(self._refusal)
            if is_stuck:
                _stuck.add(self)

    def serve(self) -> None:
        """Note that the thread has got its lock, so the queue has moved."""
        with _guard:
            _stuck.discard(self)
            self.was_served = True
            self.queue.moved_at = time.monotonic()

    def _has_room(self) -> bool:
        if _is_impatient.get():
            return False
        in_this_queue = sum(each.queue is self.queue for each in _stuck)
        has_room = in_this_queue < MOST_STUCK_IN_ONE_QUEUE and len(_stuck) < MOST_STUCK
        return has_room or not _is_server.is_set()


@contextmanager
def first_in(name: str, seconds: float, refusal: str) -> Iterator[Place]:
    """Wait to be first in a queue. The block takes the real lock, if there is one, and then calls `serve`."""
    with _guard:
        queue = _queues.setdefault(name, _Queue())
        place = Place(queue, seconds, refusal)
        queue.places.append(place)
        queue.places[0].is_first.set()
    try:
        while not place.is_first.is_set():
            place.wait_on()
            place.is_first.wait(_POLL_SECONDS)
        yield place
    finally:
        with _guard:
            _stuck.discard(place)
            queue.places.remove(place)
            if place.was_served:
                queue.moved_at = time.monotonic()
            if queue.places:
                queue.places[0].is_first.set()
            elif place.was_served:  # otherwise keep the queue, so that the next thread sees it is stuck
                del _queues[name]


@contextmanager
def turn(name: str, seconds: float, refusal: str) -> Iterator[None]:
    """Hold a lock that is shared only by the threads of this process."""
    with first_in(name, seconds, refusal) as place:
        place.serve()
        yield


@contextmanager
def impatient() -> Iterator[None]:
    """Fail instead of waiting in a stuck queue. For optional work, and work that covers many agents."""
    token = _is_impatient.set(True)
    try:
        yield
    finally:
        _is_impatient.reset(token)


def protect_threads() -> None:
    """Limit how many threads may wait in stuck queues. A process that serves many agents calls this."""
    _is_server.set()


def _forget_after_fork() -> None:
    """Empty the queues in a forked child, which has none of the waiting threads."""
    _queues.clear()
    _stuck.clear()
    _guard.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=_guard.acquire, after_in_parent=_guard.release, after_in_child=_forget_after_fork
    )
