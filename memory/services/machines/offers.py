"""An offer, which is what a machine sends of one memory, and the changes that apply it."""

from dataclasses import dataclass, field
from uuid import UUID, uuid5

from memory.core.merge.three_way import merge
from memory.core.store.snapshot import Snapshot
from memory.core.writes.changes import Change, Revised
from memory.models import Machine, Version
from memory.services.receipts import Attempt


@dataclass(frozen=True)
class Offer:
    id: UUID  # an offer that is sent again is applied once
    memory: str
    content: str | None  # None if the machine has no such file
    mark: str  # of the last version that the machine received. Empty if it knows of none
    trail: list[str] = field(default_factory=list)  # the marks of the versions before that one
    base_text: str | None = None  # the previous offer, if the file changed before the reply was written
    # The same text, under each name that it may be renamed from.
    gone: list["Offer"] = field(default_factory=list)
    digest: str | None = None  # of the text that `mark` stands for

    def attempt(self, step: str = "") -> Attempt:
        """The idempotency key for one step. Each step has its own, so a retry resumes after a crash."""
        draft = uuid5(self.id, step) if step else self.id
        return Attempt(draft, draft)


@dataclass(frozen=True)
class Push(Change):
    """Merges a machine's text. Nobody is there to resolve a clash, so both sides are kept."""

    text: str
    base: str

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        if not snapshot.has_file:
            return Revised(self.text)
        text = merge(self.base, self.text, snapshot.text, snapshot.layout).with_both_sides
        return Revised(text, merged=text != self.text)


@dataclass(frozen=True)
class Deletion(Change):
    """Deletes the file, unless it has changed on the server. Then it is sent back to the machine."""

    base: str

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        return Revised("" if snapshot.text == self.base or not snapshot.has_file else snapshot.text)


def note_of(machine: Machine) -> str:
    """The note on each version that a machine's sync creates."""
    return f"{Version.FROM_MACHINE}{machine}"
