"""Finds the merge base for a machine's text: the latest version that both sides know the machine had.

The machine sends the marks of the versions that it received, and the server stores the mark that the machine
last reported as arrived. While the two agree, the merge is routine. If either side has lost that knowledge,
as after a restore, the base carries a `Doubt`, and the memory is flagged.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from memory.core.text import accept, version_of
from memory.models import Link, MemoryRecord, Version
from memory.services import lookups, purged_text
from memory.services.machines.offers import Offer

_TRAIL_LENGTH = 50  # versions. With an older backup, the base is the last version that arrived


class Doubt(Enum):
    """Why a merge may be wrong. Each value is the message for the machine and the reviewers."""

    AHEAD = (
        "{machine} had a version that the server does not know, perhaps because the server was restored "
        "from a backup. Its text was merged from the last version that both know. Check the result."
    )
    UNSHARED = (
        "{machine} and the server have no version in common, perhaps because the server was restored from a "
        "backup. The lines of both were kept, so remove any that should be gone."
    )
    BEHIND = (
        "{machine} has gone back to an older version, perhaps because its disk was restored. The later "
        "changes were kept. Check the result."
    )
    FORGOTTEN = (
        "{machine} does not know which version it last had, so lines that it lacks were kept. Remove any "
        "that should be gone."
    )
    WIPED = (
        "The file on {machine} was empty or missing. That looked like an accident, so nothing was removed. "
        "To empty the memory, do so on the server."
    )
    DELETED = "The file was deleted on one side and changed on the other, so it was kept."
    FORKED = (
        "Another machine had renamed the file to {twin}, so there are now two. "
        "Move what you need into one, and delete the other."
    )
    RENAMED = "{machine} deleted the file, which another machine had renamed. It stays under its new name."


@dataclass(frozen=True)
class Base:
    text: str | None  # None if the machine had no file, or is not known to have had one
    doubt: Doubt | None = None
    twin: str = ""  # the new name, if another machine has renamed the same file

    @property
    def accepts_removals(self) -> bool:
        return self.doubt not in (Doubt.FORGOTTEN, Doubt.WIPED)


def trail_of(memory: MemoryRecord) -> list[str]:
    """The marks of the versions before the head. They give a common base after the server is restored."""
    earlier = memory.versions.filter(pk__lt=memory.head_id or 0).only("memory", "created_at")
    return [version.mark for version in earlier.order_by("-number")[:_TRAIL_LENGTH]]


def find(link: Link, memory: MemoryRecord | None, text: str | None, offer: Offer) -> Base:
    """The base to merge `text` from. `memory` is None if the server has no history under that name."""
    mark = offer.mark
    if memory is None:
        return Base(None, Doubt.AHEAD if mark else None)
    arrived = (link.arrived or {}).get(memory.name, "")
    is_behind = lookups.version_id(mark) < lookups.version_id(arrived)
    if marked := _latest_with_mark(memory, [mark]):
        continued = None if offer.base_text is None else purged_text.scrubbed(accept(offer.base_text))
        base = Base(_text_of(marked) if continued is None else continued, Doubt.BEHIND if is_behind else None)
    elif mark and not is_behind:
        # A file that is newer than the backup starts a new history after a restore. No mark can match then,
        # so its first version is matched by digest.
        first = memory.versions.filter(number=1, text_id=offer.digest or "", stored_text__isnull=False)
        shared = _latest_with_mark(memory, [arrived, *offer.trail[:_TRAIL_LENGTH]]) or first.first()
        base = Base(_text_of(shared), Doubt.AHEAD if shared else Doubt.UNSHARED)
    else:
        base = _base_without_mark(link, memory, text, _text_of(_latest_with_mark(memory, [arrived])))
    # A failed save leaves an empty file, and a wiped machine has no marks. Neither is a real deletion.
    is_wiped = not text and base.text and (text == "" or base.doubt is Doubt.FORGOTTEN)
    return Base(base.text, Doubt.WIPED) if is_wiped else base


def _base_without_mark(link: Link, memory: MemoryRecord, text: str | None, arrived: str | None) -> Base:
    if link.arrived is None and not link.is_joined:
        return Base(None, Doubt.FORGOTTEN)  # our copy predates the link, so neither side knows the base
    if text == arrived:  # including when the machine has never had the file
        return Base(arrived)
    # A joining agent has no base to forget, unless its text is a copy of one of this memory's versions.
    is_joining = link.arrived is None and not memory.versions.filter(text_id=version_of(text or "")).exists()
    return Base(arrived, None if is_joining else Doubt.FORGOTTEN)


def _latest_with_mark(memory: MemoryRecord, marks: Sequence[str]) -> Version | None:
    """The newest version with one of these marks. A restored server reuses ids, so an id is not enough."""
    versions = memory.versions.filter(pk__in=map(lookups.version_id, marks), stored_text__isnull=False)
    return next((version for version in versions.order_by("-number") if version.mark in marks), None)


def _text_of(version: Version | None) -> str | None:
    return None if version is None or version.deleted else version.text.content
