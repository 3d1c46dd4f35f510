"""Replacing a memory file: lock, stage, check that it has not changed, and rename.

Text editors ignore our lock. If one saves between our read and our rename, the whole attempt is made again.
If it writes to the old file around the moment of the rename, that write is merged into the new one.
"""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from memory.core import files
from memory.core.errors import WunderlandError
from memory.core.merge.three_way import merge
from memory.core.store import links, user_folders
from memory.core.store.late_writes import ReplacedFile
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.core.text import accept, check_size

_ATTEMPTS = 20

_T = TypeVar("_T")

logger = logging.getLogger(__name__)


class ChangedMeanwhile(Exception):
    """Raised to make `under_lock` retry the attempt."""


@dataclass(frozen=True)
class LockedFile:
    """A memory file whose lock we hold. In each method, `old` is the snapshot that the text is based on."""

    path: Path
    open_files: ExitStack
    replaced: list[ReplacedFile] = field(default_factory=list)

    @property
    def staged_copy(self) -> Path:
        return files.staging_path(self.path)

    @property
    def has_staged_copy(self) -> bool:
        return files.stamp(self.staged_copy) is not None

    def replace(self, old: Snapshot, text: str) -> None:
        """Stage and publish in one step, for a writer that has no database."""
        _note_user(old.location)
        with files.staged(self.path, encoded(old, text)) as temporary:
            self.publish(old, temporary)

    def stage(self, old: Snapshot, text: str) -> None:
        """Write and fsync `staged_copy`. It stays until the caller publishes or discards it."""
        _note_user(old.location)
        files.stage(self.path, self.staged_copy, encoded(old, text))

    def publish(self, old: Snapshot, temporary: Path) -> None:
        replaced = self.open_files.enter_context(ReplacedFile(self.path, old))
        if not old.is_current():
            raise ChangedMeanwhile
        files.publish(self.path, temporary)
        self.replaced.append(replaced)

    def remove_if_empty(self) -> None:
        with files.writing_to(self.path):
            if (stamp := files.stamp(self.path)) and not stamp.size:
                self.path.unlink()


def _note_user(location: Location) -> None:
    if location.user:
        user_folders.note_user(location.folder, location.user)


def locked(
    location: Location, before_new_folder: Callable[[], None] | None = None
) -> AbstractContextManager[None]:
    theirs = location.runtime.lock_for(location.memory_path)
    return files.locked(links.memory_target(location), theirs=theirs, before_new_folder=before_new_folder)


def under_lock(
    location: Location,
    attempt: Callable[[LockedFile], _T],
    before_new_folder: Callable[[], None] | None = None,
) -> _T:
    """Run `attempt` under the lock, and retry it if another program changes the file in the meantime."""
    path = links.memory_target(location)
    with locked(location, before_new_folder), ExitStack() as open_files:
        file = LockedFile(path, open_files)
        result = _retried(attempt, file)
        try:
            for replaced in islice(file.replaced, _ATTEMPTS):  # recovering a write replaces the file again
                if (late := replaced.late_text()) is not None:
                    _retried(partial(_merge_in, location, replaced.old.text, late), file)
        except WunderlandError as error:  # our own write has succeeded
            logger.warning("Another program's write to %s could not be recovered: %s", path, error)
        return result


def _retried(attempt: Callable[[LockedFile], _T], file: LockedFile) -> _T:
    for _ in range(_ATTEMPTS):
        try:
            return attempt(file)
        except ChangedMeanwhile:
            continue
    raise files.keeps_changing(file.path)


def _merge_in(location: Location, base: str, late: str, file: LockedFile) -> None:
    """Merge another program's late write. A clash keeps both sides. History records an outside edit."""
    now = Snapshot.take(location)
    text = merge(base, late, now.text, now.layout).with_both_sides
    if text != now.text:
        file.replace(now, text)


def encoded(old: Snapshot, text: str) -> bytes:
    """The file's new bytes. The size limit applies to these, so the BOM and CRLF line ends count."""
    data = old.decoded.encode(text)
    check_size(len(data), "The memory")
    return data


def is_in_file(old: Snapshot, text: str) -> bool:
    """Whether there is nothing to write: the file exists, has this text, and is UTF-8 already."""
    return old.contents is not None and not old.decoded.needs_conversion and text == old.text


def storable(old: Snapshot, text: str) -> str:
    """`text` in the layout of the memory's runtime. Raises if it cannot be stored."""
    text = old.layout.tidied(accept(text))
    old.delivery.check_storable(text, old.text)
    encoded(old, text)
    return text
