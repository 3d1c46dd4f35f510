"""Replacing a memory file: lock, stage, check that it has not changed, and rename.

Text editors ignore our lock. If one saves between our read and our rename, the whole attempt is made again.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from memory.core import files
from memory.core.store import links
from memory.core.store.catalog import Location
from memory.core.store.snapshot import Snapshot
from memory.core.text import check_size

_ATTEMPTS = 5

_T = TypeVar("_T")


class _ChangedMeanwhile(Exception):
    pass


@dataclass(frozen=True)
class LockedFile:
    """A memory file whose lock we hold. In each method, `old` is the snapshot that the text is based on."""

    path: Path

    @property
    def has_staged_copy(self) -> bool:
        return files.stamp(files.staging_path(self.path)) is not None

    def replace(self, old: Snapshot, text: str) -> None:
        with self.staged(old, text):
            self.publish(old)

    @contextmanager
    def staged(self, old: Snapshot, text: str) -> Iterator[None]:
        """Write and fsync the new file beside the old one. It is removed unless the block publishes it."""
        with files.staged(self.path, encoded(old, text)):
            yield

    def publish(self, old: Snapshot) -> None:
        if not old.is_current():
            raise _ChangedMeanwhile
        files.publish(self.path)


def under_lock(location: Location, attempt: Callable[[LockedFile], _T]) -> _T:
    """Run `attempt`, which reads the file and may replace it, until no other program gets in between."""
    file = LockedFile(links.memory_target(location))
    with files.locked(file.path):
        for _ in range(_ATTEMPTS):
            try:
                return attempt(file)
            except _ChangedMeanwhile:
                continue
    raise files.keeps_changing(file.path)


def encoded(old: Snapshot, text: str) -> bytes:
    """The size limit is on the file, so it counts the BOM and the line ends that the file has."""
    data = old.decoded.encode(text)
    check_size(len(data), "The memory")
    return data


def is_in_file(old: Snapshot, text: str) -> bool:
    """Whether there is nothing to write: the file exists, has this text, and is UTF-8 already."""
    return old.contents is not None and not old.decoded.needs_conversion and text == old.text
