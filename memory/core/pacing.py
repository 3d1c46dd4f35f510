"""Letting other threads run while one works on a large text.

A request gives up the interpreter's lock hundreds of times, for files and the database. Beside a thread that
computes, it waits 5 ms each time to get it back. A shorter wait costs CPU, so it is set only when needed.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LARGE_BYTES = 100_000
_SHORT_SECONDS = 0.0001
_USUAL_SECONDS = sys.getswitchinterval()

_guard = threading.Lock()
_under_way: set[object] = set()


@contextmanager
def considerately(size: int) -> Iterator[None]:
    """Around work on a text of this size."""
    if size < _LARGE_BYTES:
        yield
        return
    work = object()
    with _guard:
        _under_way.add(work)
        sys.setswitchinterval(_SHORT_SECONDS)
    try:
        yield
    finally:
        with _guard:
            _under_way.remove(work)
            if not _under_way:
                sys.setswitchinterval(_USUAL_SECONDS)
