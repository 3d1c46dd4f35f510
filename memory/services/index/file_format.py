"""The BOM and line ends that a memory file had last. Versions hold neither, and a deleted file needs both."""

from dataclasses import replace

from memory.core.store.snapshot import Snapshot
from memory.core.text import Decoded
from memory.models import MemoryRecord
from memory.services.index import texts


def remember(memory: MemoryRecord, snapshot: Snapshot) -> None:
    """The caller saves the memory."""
    if snapshot.contents and not snapshot.error:
        memory.bom = snapshot.decoded.bom
        memory.line_ends = snapshot.decoded.line_ends


def recalled(memory: MemoryRecord, snapshot: Snapshot) -> Snapshot:
    """`snapshot`, such that a write brings a deleted file back in the format that it had."""
    if snapshot.has_file or not (memory.bom or memory.line_ends):
        return snapshot
    last = texts.content_of(memory.versions.filter(deleted=False).order_by("-number"))
    return replace(snapshot, decoded=Decoded.rebuilt(last or "", memory.line_ends, bom=memory.bom))
