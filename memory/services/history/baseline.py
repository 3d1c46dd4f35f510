"""What reviewers have accepted of a memory. The inbox shows the difference between that and the file.

The accepted text is the version that was last signed off, with each later approval and reviewer's own save
applied to it. So the file may never have had exactly that text. These functions do not save the memory's row.
"""

from contextlib import suppress

from django.db.models import QuerySet

from memory.core.errors import WunderlandError
from memory.core.markdown.blocks import FRAME_KINDS, LineKind
from memory.core.markdown.layout import Layout
from memory.core.merge.diff import RowKind, diff
from memory.core.merge.line_match import match
from memory.core.merge.three_way import merge
from memory.core.text import version_of
from memory.models import MemoryRecord, Version
from memory.services.history import texts


def accepted(memory: MemoryRecord) -> str:
    if memory.accepted_text is not None:
        return memory.accepted_text
    return memory.baseline.text.content if memory.baseline else ""


def accepted_cached(memory: MemoryRecord) -> str:
    """Like `accepted`, but cached, since consecutive writes need the same text."""
    version = memory.baseline
    if memory.accepted_text is None and version and version.stored_text_id:
        return texts.content(version.stored_text_id, version.text_id)
    return accepted(memory)


def accepted_version(memory: MemoryRecord) -> str:
    """The digest of `accepted`, without loading a text."""
    if memory.accepted_text is None and memory.baseline:
        return memory.baseline.text_id
    return version_of(accepted(memory))


def number(memory: MemoryRecord) -> int:
    """The number of the version that was last signed off, or 0 for a new file."""
    return memory.baseline.number if memory.baseline else 0


def undecided(memory: MemoryRecord) -> QuerySet[Version]:
    """The versions that await review, oldest first."""
    return memory.versions.filter(number__gt=number(memory), decided=False).order_by("number")


def take_in(memory: MemoryRecord, version: Version, before: str) -> None:
    """Apply a version that needs no review to the accepted text, except where the two clash."""
    if version.undoes_waiting:
        return  # the changes that it reverts were never accepted
    text, after = accepted(memory), version.text.content
    if version.by_reviewer and text != before:
        with suppress(WunderlandError):  # if the changes cannot be separated, none of them is accepted
            text = _with_lines_taken_over(text, before, after, memory.layout)
    memory.accepted_text = merge(before, after, text, memory.layout).text_with(lambda clash: clash.theirs)


def move_to(memory: MemoryRecord, version: Version, text: str | None = None) -> None:
    """Accept a version, or `text` in its place, and then reapply the later ones that need no review."""
    memory.baseline = version
    memory.accepted_text = text
    if version != memory.head:
        decided = memory.versions.filter(number__gt=version.number, decided=True, stored_text__isnull=False)
        for later in decided.order_by("number"):
            take_in(memory, later, text_before(later))


def text_before(version: Version) -> str:
    earlier = Version.objects.filter(memory=version.memory_id, number=version.number - 1)
    return texts.content_of(earlier) or ""


def _with_lines_taken_over(text: str, before: str, after: str, layout: Layout) -> str:
    """The accepted `text`, plus the unreviewed changes that a reviewer's save builds on.

    Those are the lines that the reviewer reworded, wrote under or wrote again, and the edited lines that they
    deleted. Without them, the reviewer's own words would clash with the accepted text, and a revert would
    lose those words.
    """
    waiting, own = diff(text, before, layout), diff(before, after, layout)
    written = {row.new_number - 1 for row in own.rows if row.kind is RowKind.ADDED and row.new_number}
    parents = {parent for index in written for parent in own.new.ancestors(index)}
    for parent in list(parents):  # a code block is taken whole, and a table with its separator row
        below = range(parent + 1, own.new.end_of(parent))
        is_block = own.new.kinds[parent] is LineKind.OPENER
        parents.update(index for index in below if is_block or own.new.kinds[index] in FRAME_KINDS)
    from_before = match(own.old, own.new).pairs
    from_accepted = match(waiting.old, own.new).pairs
    still_waiting = waiting.change_ids
    for row in waiting.rows:
        if row.kind is RowKind.ADDED and row.new_number:
            index = from_before.get(row.new_number - 1)
            is_taken = index in written or (index in parents if row.counterpart is None else index is None)
        else:
            is_taken = row.is_removal and from_accepted.get((row.old_number or 0) - 1) in written
        if is_taken:
            still_waiting.discard(row.goes_with or row.change_id)
    return waiting.without(still_waiting) if still_waiting else before
