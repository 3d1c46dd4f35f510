"""Recovers text that another program wrote to a file just as our rename replaced it."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

from memory.core import files, limits
from memory.core.store.snapshot import Snapshot
from memory.core.text import decode


class ReplacedFile:
    """Keeps the old file open across the rename, so that it can still be read. Enter it before renaming."""

    def __init__(self, path: Path, old: Snapshot) -> None:
        self.old = old
        self._path = path
        self._file: BinaryIO | None = None

    def __enter__(self) -> Self:
        # Windows does not rename over a file that is open, so there no write can get lost this way.
        if self.old.contents and sys.platform != "win32":
            with suppress(OSError):
                self._file = self._path.open("rb")
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def late_text(self) -> str | None:
        """The old file's text, if it has changed since we read it."""
        if self._file is None or self.old.contents is None:
            return None
        deadline = time.monotonic() + files.SETTLE_SECONDS
        while _is_open_for_writing(self._file) and time.monotonic() < deadline:
            time.sleep(0.002)
        data = self._file.read(limits.FILE_BYTES)
        if not data or data == self.old.contents.data:
            return None  # empty: the other program has only begun to save, and we cannot wait for more
        return decode(data, self._path.name).text


def _is_open_for_writing(file: BinaryIO) -> bool:
    """Whether a program has it open for writing, which Linux shows by refusing a read lease.

    On other systems, and for another user's file, we cannot know, and this is False.
    """
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        # If a program opened the file during our lease, the default SIGIO would kill us. SIGURG is ignored.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
