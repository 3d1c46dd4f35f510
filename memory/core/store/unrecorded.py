"""Records that a session was shown a memory at a time when the database could not record it.

A mark is the mtime of an empty file, so that every process on this machine sees it. If the disk has no room
even for that, the mtime of one existing file marks all sessions.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from memory.core import files
from memory.core.environment import environment
from memory.core.store.location import Location
from memory.core.text import version_of

_KEPT_SECONDS = 30 * 24 * 60 * 60  # as long as a caller's copies are kept
_FOR_ALL_SECONDS = 24 * 60 * 60
_ALL = "all"

_in_ram: dict[Path, float] = {}  # for a disk that is read-only


def prepare() -> None:
    """Create the file that marks all sessions, while the disk still has room for it."""
    if not files.stamp(path := _folder() / _ALL):
        with suppress(OSError):
            _set_mtime(path, 0)


def mark(location: Location, session: str) -> None:
    for path in (_folder() / _name(location, session), _folder() / _ALL):
        with suppress(OSError):
            _set_mtime(path, time.time())
            return
    _in_ram[_folder()] = time.time()


def marked_at(location: Location, session: str) -> float:
    """When the session was last marked, in Unix time. 0 if there is no mark."""
    folder = _folder()
    for_all = max(_mtime(f"{folder}/{_ALL}"), _in_ram.get(folder, 0))
    return max(
        _mtime(f"{folder}/{_name(location, session)}"),
        for_all if for_all > time.time() - _FOR_ALL_SECONDS else 0,
    )


def drop_old() -> None:
    with suppress(OSError):
        for path in _folder().iterdir():
            if path.name != _ALL and _mtime(path) < time.time() - _KEPT_SECONDS:
                path.unlink()


def _folder() -> Path:
    return environment().data_dir / "unrecorded"


def _name(location: Location, session: str) -> str:
    return version_of(ascii((str(location.memory_path), session)))


def _mtime(path: Path | str) -> float:
    stamp = files.stamp(path)
    return stamp.modified_ns / 1e9 if stamp else 0


def _set_mtime(path: Path, at: float) -> None:
    path.parent.mkdir(exist_ok=True)
    path.touch()
    os.utime(path, (at, at))
