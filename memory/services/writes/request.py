"""A request to the write path: the change, and how it is to be treated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from memory.core.findings.kinds import Finding
from memory.core.markdown.layout import Layout
from memory.core.store.snapshot import Snapshot
from memory.core.writes.changes import Change, Edit
from memory.models import Proposal
from memory.services.decisions import Decision
from memory.services.receipts import Attempt


class Clearance(Enum):
    """How far a write is exempt from the agent's policy."""

    NONE = auto()
    APPROVED = auto()  # it is never held for review
    HAPPENED = auto()  # it was already made elsewhere, so it is recorded as it is, and may be flagged
    OVERRIDING = auto()  # it also goes through when the memory is frozen, and needs no review afterwards


@dataclass(frozen=True)
class Transform(Edit):
    """A change that is a function of the file's text."""

    function: Callable[[str], str]

    def edit(self, text: str, layout: Layout) -> str:
        return self.function(text)


@dataclass(frozen=True)
class WriteRequest:
    change: Change
    note: str = ""
    session: str = ""  # a program's session. Empty for a person
    seen: str | None = None  # the text that the caller had been shown, if it sends a whole text
    may_index_later: bool = False  # set for tool calls, whose answers need nothing from the index
    clearance: Clearance = Clearance.NONE
    decision: Decision | None = None
    removes_file: bool = False  # delete the file if no text is left
    revises: Proposal | None = None  # the writer's own proposal, whose text this write replaces
    attempt: Attempt | None = None  # the editor's attempt to save a draft
    # Returns findings to flag for reviewers. They are stored atomically with the write.
    flags: Callable[[Snapshot], Sequence[Finding]] | None = None
