"""Saves a draft from the editor, where the person may keep typing while a save is under way."""

from collections.abc import Mapping
from dataclasses import dataclass

from memory.core.merge.clashes import Side
from memory.core.merge.three_way import merged_text
from memory.core.store.snapshot import Snapshot
from memory.core.text import accept
from memory.core.writes.changes import Change, Replace, Revised
from memory.services.access import OpenAgent
from memory.services.receipts import Attempt
from memory.services.writes import write_path
from memory.services.writes.request import WriteRequest


@dataclass(frozen=True)
class Draft:
    text: str
    base_version: str
    sent_text: str | None  # the text of an earlier save that this draft continues, and so its merge base
    sides: Mapping[str, Side]
    note: str
    attempt: Attempt | None  # None from a page without JavaScript


@dataclass(frozen=True)
class _Continue(Change):
    """Merges in what was typed after an earlier save, which is now in the file or a pending proposal."""

    text: str
    sent_text: str
    sides: Mapping[str, Side]

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        if not snapshot.has_file and with_proposal == snapshot.text:
            # A deleted file reads as its template, which must not be merged as an edit.
            return Revised(self.text)
        text = merged_text(self.sent_text, self.text, with_proposal, self.sides, snapshot.layout)
        return Revised(text, merged=text != self.text)


def save(agent: OpenAgent, draft: Draft) -> write_path.Saved:
    """Raises `MergeConflict` for an undecided clash, and `AlreadySaved` if another attempt has succeeded."""
    text = accept(draft.text)
    change: Change
    if draft.sent_text is None:
        base_text = write_path.known_text(agent, draft.base_version)
        change = Replace(text, draft.base_version, base_text, draft.sides)
    else:
        change = _Continue(text, accept(draft.sent_text), draft.sides)
    return write_path.write(agent, WriteRequest(change, draft.note, attempt=draft.attempt))
