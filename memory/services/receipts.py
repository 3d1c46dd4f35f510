"""Records which attempt to save a draft succeeded. A page that got no answer needs to know that.

A draft is what a person has typed on one base version, and at most one attempt to save it is accepted. After
that its base is out of date, and a merge from that base would treat the person's own lines as someone else's.
"""

from dataclasses import dataclass
from uuid import UUID

from memory.core.errors import Conflict
from memory.models import MemoryRecord, Receipt


@dataclass(frozen=True)
class Attempt:
    draft: UUID
    id: UUID


class AlreadySaved(Conflict):
    def __init__(self, attempt_id: UUID) -> None:
        super().__init__("This draft has already been saved, so nothing more was written.")
        self.attempt_id = attempt_id


def accepted(memory: MemoryRecord, draft: UUID) -> UUID | None:
    """The id of the attempt that saved this draft, if one has."""
    return memory.receipts.filter(draft=draft).values_list("attempt", flat=True).first()


def check_unsaved(memory: MemoryRecord, attempt: Attempt | None) -> None:
    if attempt and (earlier := accepted(memory, attempt.draft)):
        raise AlreadySaved(earlier)


def issue(memory: MemoryRecord, attempt: Attempt | None) -> None:
    if attempt:
        Receipt.objects.create(memory=memory, draft=attempt.draft, attempt=attempt.id)
