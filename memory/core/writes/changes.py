"""Changes to a memory, as data. Applying one has no side effects, so it can be retried."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from memory.core.markdown.layout import Layout
from memory.core.merge.clashes import Side
from memory.core.merge.three_way import merged_text, overlaid
from memory.core.store.snapshot import Snapshot


@dataclass(frozen=True)
class Revised:
    """The text that results from a change, before pins and the policy are applied."""

    text: str
    merged: bool = False  # whether it has other people's changes too
    notes: tuple[str, ...] = ()
    sent: str | None = None  # a program's whole text, before it was merged


class Change(ABC):
    @property
    def size(self) -> int:
        """The total length of the texts in this change."""
        return sum(len(value) for value in vars(self).values() if isinstance(value, str))

    @abstractmethod
    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        """Return the changed text. `snapshot` was read under the lock.

        `with_proposal` is the snapshot's text with the writer's pending proposal applied, if there is one.
        """


class Edit(Change):
    """A change that can be made to any text, such as appending a line."""

    @abstractmethod
    def edit(self, text: str, layout: Layout) -> str: ...

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        return Revised(
            overlaid(snapshot.text, self.edit(snapshot.text, snapshot.layout), with_proposal, snapshot.layout)
        )


@dataclass(frozen=True)
class Replace(Change):
    """A person's whole text. With a `base_version`, what others changed since then is merged in."""

    text: str
    base_version: str | None = None
    base_text: str | None = None  # None if that version is unknown
    sides: Mapping[str, Side] = field(default_factory=dict)  # the person's choice for each clash
    undoing: ClassVar[bool] = False

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        text = self.text
        # A deleted file reads as its template, which is nobody's edit and so is not merged in.
        if self.base_version not in (None, snapshot.version) and snapshot.has_file:
            text = merged_text(
                self.base_text, text, snapshot.text, self.sides, snapshot.layout, undoing=self.undoing
            )
        text = overlaid(snapshot.text, text, with_proposal, snapshot.layout)
        return Revised(text, merged=text != self.text)


class Revert(Replace):
    """Replaces `base_text` with an earlier text. Restored lines go above the lines that were added since."""

    undoing = True
