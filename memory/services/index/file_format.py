"""The BOM and line ends that a memory file had last. Versions hold neither, and a deleted file needs both."""

from dataclasses import replace

from memory.core.store.snapshot import Snapshot
from memory.core.text import Decoded
from memory.models import AgentRecord


def remember(record: AgentRecord, snapshot: Snapshot) -> None:
    """The caller saves the record."""
    if snapshot.contents and not snapshot.error:
        record.bom = snapshot.decoded.bom
        record.line_ends = snapshot.decoded.line_ends


def recalled(record: AgentRecord, snapshot: Snapshot) -> Snapshot:
    """`snapshot`, such that a write brings a deleted file back in the format that it had."""
    if snapshot.has_file or not (record.bom or record.line_ends):
        return snapshot
    texts = record.versions.filter(deleted=False).order_by("-number").values_list("text__content", flat=True)
    return replace(snapshot, decoded=Decoded.rebuilt(texts.first() or "", record.line_ends, bom=record.bom))
