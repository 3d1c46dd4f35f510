"""The changes that an agent's tools make."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from memory.core.buffer.consolidation import consolidated_text
from memory.core.buffer.model import Buffer
from memory.core.errors import InvalidInput, Stale
from memory.core.findings.changes import rejection_message
from memory.core.markdown.layout import ENTRIES, Layout
from memory.core.markdown.normalize import meaning
from memory.core.markdown.outline import outline
from memory.core.markdown.sections import append_to_section, find_heading
from memory.core.merge.clashes import Clash, Side
from memory.core.merge.line_match import match
from memory.core.merge.three_way import merge
from memory.core.messages import plural, quoted
from memory.core.prompt.fitting import without_expired_marks
from memory.core.store.snapshot import Snapshot
from memory.core.text import join_lines, split_lines, version_of
from memory.core.tool_input import passages, removals
from memory.core.writes.changes import Change, Edit, Revised

_NOTHING_LEFT = re.compile(r"\s*(?:(?:[-*+]|\d+[.)]|#{1,6})\s*)?")
_TRY_AGAIN = (
    "Nothing was written. `content` is the memory as it is now: make your change to it and send it again."
)


@dataclass(frozen=True)
class Update(Change):
    """An agent's whole text. It is merged with the file, so that lines the agent has not seen are kept."""

    content: str
    base: str | None  # what `content` was made from. None if the caller has seen nothing
    rejected: Mapping[str, str]
    own_copy: str | None = None  # the caller's copy of the memory, which has its pending proposal in it
    required_version: str | None = None

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        current = snapshot.text
        if self.required_version not in (None, snapshot.version):
            cause = f"{quoted(self.required_version)} is not the current version of this memory."
            raise _stale(current, cause)
        was_written = current != snapshot.template
        if (
            self.base is None
            and was_written
            and (lost := match(outline(current), outline(self.content)).lost)
        ):
            raise _stale(
                current, f"This would remove {plural(len(lost), 'line')} that you may not have seen."
            )
        base = current if self.base is None else self.base
        if base == current != with_proposal and self.own_copy is not None:
            base = self.own_copy  # the caller has also seen its proposal, and may be taking it back
        result = merge(base, self.content, with_proposal, snapshot.layout)
        if real := [clash for clash in result.clashes if not self._is_own(clash, current, with_proposal)]:
            lines = (next(filter(str.strip, (*c.base, *c.theirs, *c.mine)), "") for c in real[:3])
            named = ", ".join(map(quoted, dict.fromkeys(lines)))
            raise _stale(current, f"Someone else changed lines that you changed too: {named}.")
        merged = result.text({clash.key: Side.MINE for clash in result.clashes})
        # Remove the marks only after the merge. Until the expired lines are back, the marks keep other lines
        # under their parents.
        text = without_expired_marks(merged, current)
        if text == self.content:
            return Revised(text)
        return Revised(text, merged=True, notes=self._about_the_merge(text), sent=self.content)

    def _is_own(self, clash: Clash, current: str, with_proposal: str) -> bool:
        """Whether a clash is only with the caller's own proposal, or rewords a line that was rejected."""
        in_file = set(filter(str.strip, split_lines(current)))
        if clash.theirs:
            return with_proposal != current and in_file.isdisjoint(clash.theirs)
        if not clash.base:
            return False
        removed_by_proposal = with_proposal != current and in_file.issuperset(clash.base)
        return removed_by_proposal or all(meaning(line) in self.rejected for line in clash.base)

    def _about_the_merge(self, text: str) -> tuple[str, ...]:
        note = "Merged with changes made by others. Call read_working_memory for the whole memory."
        if kept := len(match(outline(text), outline(self.content)).lost):
            note = (
                f"Kept {plural(kept, 'line')} missing from `content`, since you may not have seen all of the "
                "memory. To remove a line, call edit_working_memory with it as `old` and an empty `new`."
            )
        left_out = {meaning(line) for line in set(split_lines(self.content)).difference(split_lines(text))}
        return note, *(rejection_message(self.rejected[key]) for key in left_out if key in self.rejected)


class _ModelsEdit(Edit):
    """An edit that is tried on the model's pending proposal first, since the model may build on that."""

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        try:
            return Revised(self.edit(with_proposal, snapshot.layout))
        except InvalidInput:  # the edit may name a passage that the pending proposal replaces
            return super().apply(snapshot, with_proposal)


@dataclass(frozen=True)
class Append(_ModelsEdit):
    addition: str
    title: str  # of the section; empty for the end of the file

    def edit(self, text: str, layout: Layout) -> str:
        if layout is ENTRIES:
            return ENTRIES.appended(text, self.addition)
        return append_to_section(text, self.title, self.addition)


@dataclass(frozen=True)
class Substitute(_ModelsEdit):
    old: str
    new: str
    title: str = ""  # of the section to look in

    def edit(self, text: str, layout: Layout) -> str:
        if not self.old:
            raise InvalidInput("`old` is empty. Give the passage to replace, or `append` the new lines.")
        first, last, where = self._scope(text)
        is_removal = not self.new.strip()
        # Replacing part of a single word may fix its spelling. Any other match inside a word is a mistake.
        whole_words = not self.new or len(self.old.split()) > 1
        place = passages.locate(text[first:last], self.old, where, whole_words=whole_words)
        start, end = (first + at for at in place)
        if self.new:
            edited = text[:start] + self.new + text[end:]
        else:
            removals.refuse_half_an_item(text, start, end)
            edited = _without(text, start, end)
        removals.refuse_orphans(text, start, end, edited, is_removal=is_removal)
        return edited

    def _scope(self, text: str) -> tuple[int, int, str]:
        if not self.title:
            return 0, len(text), "the memory"
        shape = outline(text)
        heading = find_heading(shape, self.title)
        if heading is None:
            raise InvalidInput(
                f"The memory has no section {quoted(self.title)}. Leave `section` out, or correct it."
            )
        first, last = (len(join_lines(shape.lines[:index])) for index in (heading, shape.end_of(heading)))
        return first, last, f"the section {quoted(shape.title(heading))}"


@dataclass(frozen=True)
class Consolidate(Edit):
    buffer: Buffer
    item_id: str
    section: str

    def edit(self, text: str, layout: Layout) -> str:
        consolidated = consolidated_text(text, self.buffer, self.item_id, self.section)
        if layout is ENTRIES and consolidated != text:
            return ENTRIES.appended(text, self.buffer.get(self.item_id).content)
        return consolidated


def _stale(current: str, cause: str) -> Stale:
    return Stale(f"{cause} {_TRY_AGAIN}", current, version_of(current))


def _without(text: str, start: int, end: int) -> str:
    """Remove a passage. If that leaves its line empty, or only a bullet or a `#`, remove the line too."""
    line_start = text.rfind("\n", 0, start) + 1
    before = text[line_start:start]
    after, _, below = text[end:].partition("\n")
    if text[end - 1] == "\n":  # the passage took its own line end
        after = ""
        below = text[end:]
    if text[start] != "\n" and _NOTHING_LEFT.fullmatch(before + after):
        return text[:line_start] + below
    return text[:start] + text[end:]
