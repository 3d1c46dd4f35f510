"""Changes that a person makes to a memory with one click."""

from dataclasses import dataclass

from memory.core.errors import Conflict
from memory.core.markdown.template import with_missing_sections
from memory.core.merge import pins
from memory.core.store import encodings
from memory.core.store.snapshot import Snapshot
from memory.core.writes.changes import Change, Edit, Replace, Revised
from memory.services.access import OpenAgent
from memory.services.writes import writing
from memory.services.writes.request import Clearance, WriteRequest


@dataclass(frozen=True)
class _ResetToTemplate(Change):
    seen_version: str

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        if snapshot.version != self.seen_version:
            raise Conflict("The memory changed after you saw what would go. Look again, then reset.")
        return Replace(snapshot.template).apply(snapshot, with_proposal)


@dataclass(frozen=True)
class _AddMissingSections(Edit):
    template: str

    def edit(self, text: str) -> str:
        return with_missing_sections(text, self.template)


class _KeepText(Edit):
    def edit(self, text: str) -> str:
        return text


def reset_to_template(agent: OpenAgent, seen_version: str) -> writing.Saved:
    return writing.write(agent, WriteRequest(_ResetToTemplate(seen_version), "Reset to the template"))


def add_missing_sections(agent: OpenAgent) -> writing.Saved:
    change = _AddMissingSections(agent.snapshot.template)
    return writing.write(agent, WriteRequest(change, "Added the template's missing sections"))


def toggle_pin(agent: OpenAgent, number: int, seen_version: str) -> writing.Saved:
    text = writing.known_text(agent, seen_version)
    if text is None:
        raise Conflict("The memory has changed. Reload the page, then pin the line.")
    return writing.save(agent, pins.toggled(text, number), base_version=seen_version, note="Changed a pin")


def convert(agent: OpenAgent, encoding: str) -> writing.Saved:
    """Rewrite as UTF-8 a file that a person has recognised as being in `encoding`."""
    note = f"Converted from {encodings.LABELS.get(encoding)}"
    return writing.write(
        agent, WriteRequest(_KeepText(), note, clearance=Clearance.APPROVED, encoding=encoding)
    )
