"""Reading, locking and atomically replacing files that other programs also write."""

import errno
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import BaseFileLock, FileLock, Timeout

from memory.core import limits, lock_queues
from memory.core.errors import Unavailable, Unreadable

# How long a file must stay empty or missing before we believe that it is. Editors and runtimes leave a file
# empty or missing for a moment each time they save.
SETTLE_SECONDS = 0.5
LOCK_SECONDS = 30

_COARSEST_CLOCK_NS = 2_000_000_000  # FAT keeps times to two seconds
_MIN_FREE_BYTES = 4 * limits.FILE_BYTES  # enough to save the largest memory and its version
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_UNSUPPORTED = (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY)
_WRITE_FIXES = {
    errno.ENOSPC: "the disk is full. Free some space",
    errno.EDQUOT: "the disk quota is used up. Free some space",
    errno.EROFS: "the disk is read-only. Make it writable",
    errno.EACCES: "the file or its folder is read-only for this user. Allow writing",
    errno.EPERM: "the file or its folder is read-only for this user. Allow writing",
}

_T = TypeVar("_T")


@dataclass(frozen=True)
class Stamp:
    """A file's metadata, which tells whether it has changed without reading it. See `recent`."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    @property
    def age(self) -> float:
        return abs(time.time_ns() - self.modified_ns) / 1e9

    @property
    def recent(self) -> bool:
        """Whether the file changed so recently that another change could get the same timestamp."""
        return abs(time.time_ns() - self.modified_ns) < _COARSEST_CLOCK_NS


@dataclass(frozen=True)
class Contents:
    data: bytes
    stamp: Stamp


def stamp(path: Path | str) -> Stamp | None:
    try:
        return Stamp.of(os.stat(path))  # noqa: PTH116 - faster than pathlib, and `sync` calls this often
    except (OSError, ValueError):
        return None


def read(path: Path) -> Contents | None:
    """The bytes of a regular file within the size limit, or None if there is no file.

    The stamp is taken before reading. It uses `stat` on the path, as all stamps do, because on Windows
    `fstat` gives a different ctime.
    """
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable(f"{path.name} is not a regular file. Replace it with one.")
        descriptor = _retry_while_in_use(lambda: os.open(path, _READ_FLAGS))
        try:
            data = b""
            while len(data) <= limits.FILE_BYTES and (block := os.read(descriptor, 65_536)):
                data += block
        finally:
            os.close(descriptor)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Unreadable(f"{path} cannot be read: {error.strerror}. Check it and its permissions.") from error
    if len(data) > limits.FILE_BYTES:
        raise Unreadable(f"{path.name} is larger than the limit of 1 MiB. Shorten it in a text editor.")
    return Contents(data, Stamp.of(status))


def is_special(path: Path) -> bool:
    """Whether the path is something other than a regular file, such as a FIFO, which blocks when opened."""
    return os.path.exists(path) and not os.path.isfile(path)  # noqa: PTH110, PTH113 - pathlib may raise


def read_settled(path: Path, *, expected: bool = True) -> Contents | None:
    """Like `read`, but wait briefly if another program seems to be in the middle of saving the file.

    A missing file is waited for only if it is `expected` to exist.
    """
    deadline = time.monotonic() + 2 * SETTLE_SECONDS
    while True:
        contents = read(path)
        if contents is None and not expected:
            return None
        if _settled(path, contents) or time.monotonic() > deadline:
            return contents
        time.sleep(0.003)


def _settled(path: Path, contents: Contents | None) -> bool:
    if contents is None:
        # Deleting a file updates its folder's mtime, so that shows how long the file has been gone.
        folder = stamp(path.parent) or stamp(path.parent.parent)
        return (folder is None or folder.age >= SETTLE_SECONDS) and stamp(path) is None
    whole = len(contents.data) == contents.stamp.size and stamp(path) == contents.stamp
    return whole and (bool(contents.data) or contents.stamp.age >= SETTLE_SECONDS)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn an `OSError` from a write into an error that names the fix."""
    try:
        yield
    except OSError as error:
        fix = _WRITE_FIXES.get(error.errno or 0, f"{error.strerror or error}. Fix that")
        raise Unavailable(f"{path} could not be written: {fix} and try again.") from error


@contextmanager
def locked(
    path: Path, *, theirs: Path | None = None, before_new_folder: Callable[[], None] | None = None
) -> Iterator[None]:
    """Hold an OS lock on a hidden file beside `path`. The OS releases the lock if the process dies.

    The lock file is removed afterwards. `theirs` names another program's lock file to use instead, which is
    not removed. A missing folder is created, unless `before_new_folder` raises.
    """
    lock_path = theirs or lock_file(path)
    refusal = f"Another program has locked {path} for too long, so nothing was written. Try again."

    def make_folder() -> None:
        if stamp(path.parent) is None:
            if before_new_folder:
                before_new_folder()
            path.parent.mkdir(parents=True, exist_ok=True)

    with lock_queues.first_in(str(lock_path), LOCK_SECONDS, refusal) as place:
        with writing_to(path):
            lock = _acquire(lock_path, place, make_folder, keep=theirs is not None)
        place.serve()
        try:
            yield
        finally:
            if theirs is None:
                with suppress(OSError):  # this fails on Windows, where `release` removes the file
                    lock_path.unlink()
            lock.release()


def _acquire(
    path: Path, place: lock_queues.Place, make_folder: Callable[[], None], *, keep: bool
) -> BaseFileLock:
    """Acquire the lock. Retry if the last holder has removed the file, since such a lock excludes nobody."""
    descriptors: list[int] = []
    while True:
        lock = FileLock(path, preserve_lock_file=keep, on_acquired=descriptors.append)
        try:
            make_folder()  # on each try, since the last holder may have deleted the folder
            lock.acquire(blocking=False)
        except (Timeout, FileNotFoundError):
            place.wait_on()
            time.sleep(0.005)
            continue
        # Windows raises PermissionError for a file that is being deleted.
        with suppress(FileNotFoundError, PermissionError):
            if os.path.samestat(os.fstat(descriptors[-1]), path.stat()):
                return lock
        lock.release()
        place.wait_on()


def free_bytes(path: Path) -> int | None:
    """The free space on the disk that holds `path`, which need not exist. None if it is unknown."""
    for place in (path, *path.parents):
        with suppress(OSError):
            usage = shutil.disk_usage(place)
            return usage.free if usage.total else None
    return None


def is_disk_full(path: Path) -> bool:
    free = free_bytes(path)
    return free is not None and free < _MIN_FREE_BYTES


def keeps_changing(path: Path) -> Unavailable:
    """The error for a file that changed again during every attempt to write or record it."""
    return Unavailable(f"Another program keeps rewriting {path}. Try again when it pauses.")


def lock_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


def staging_path(path: Path) -> Path:
    """Where a save is staged. Use this path only under the lock.

    The name is fixed, so that the next save replaces any file that a crash left behind.
    """
    return path.with_name(f".{path.name}.tmp")


def stage(path: Path, temporary: Path, data: bytes, *, new_mode: int = 0o666) -> None:
    """Put `data` on disk in `temporary`, with the mode and owner of `path`, ready for `publish`."""
    try:
        with writing_to(path):
            _write_like(path, temporary, data, new_mode)
    except BaseException:
        discard(temporary)
        raise


def publish(path: Path, temporary: Path) -> None:
    """Rename a staged file over `path`, durably."""
    with writing_to(path):
        _rename(temporary, path)


def discard(temporary: Path) -> None:
    with suppress(OSError):
        temporary.unlink()


@contextmanager
def staged(path: Path, data: bytes, *, new_mode: int = 0o666) -> Iterator[Path]:
    """Like `stage`, but the staged file is removed unless the block publishes it.

    This does not use `staging_path`, because a file there may be the only proof that a crashed save was never
    renamed into place.
    """
    temporary = path.with_name(f".{path.name}.new")
    stage(path, temporary, data, new_mode=new_mode)
    try:
        yield temporary
    finally:
        discard(temporary)


def move_into_place(finished: Path, path: Path) -> None:
    """Fsync a finished file, make it private, and rename it to `path`, which must be on the same disk."""
    finished.chmod(0o600)
    with finished.open("r+b") as file:  # Windows syncs only a file that is open for writing
        _fsync(file.fileno())
    _rename(finished, path)


def replace(path: Path, data: bytes, *, new_mode: int = 0o666) -> None:
    """Replace `path` in one step. The caller holds its lock."""
    with staged(path, data, new_mode=new_mode) as temporary:
        publish(path, temporary)


def _write_like(original: Path, temporary: Path, data: bytes, new_mode: int) -> None:
    status = original.stat() if original.exists() else None
    if status and not os.access(original, os.W_OK):
        # This needs a check of its own, because a rename ignores the read-only flag.
        raise PermissionError(errno.EACCES, "read-only")
    mode = stat.S_IMODE(status.st_mode) if status else new_mode
    temporary.unlink(missing_ok=True)
    with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        if status and sys.platform != "win32":
            for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
                with suppress(OSError):
                    os.fchown(file.fileno(), owner, group)
            with suppress(OSError):
                os.fchmod(file.fileno(), mode)
        file.write(data)
        file.flush()
        _fsync(file.fileno())


def _fsync(descriptor: int) -> None:
    """Fsync a file. On macOS a plain fsync leaves the data in the drive's cache, so use F_FULLFSYNC."""
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
        else:
            return
    os.fsync(descriptor)


def _rename(source: Path, target: Path) -> None:
    _retry_while_in_use(lambda: source.replace(target))
    if sys.platform != "win32":
        # Some network filesystems cannot sync a folder. The rename has happened either way.
        with suppress(OSError):
            folder = os.open(target.parent, os.O_RDONLY)
            try:
                _fsync(folder)
            finally:
                os.close(folder)


def _retry_while_in_use(action: Callable[[], _T]) -> _T:
    """Retry on Windows, which refuses to replace an open file, and to open one that is being replaced."""
    if sys.platform == "win32":
        for _ in range(50):
            with suppress(PermissionError):
                return action()
            time.sleep(0.02)
    return action()
