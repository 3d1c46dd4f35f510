"""The changes that an agent's tools make."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from memory.core.buffer.consolidation import consolidated_text
from memory.core.buffer.model import Buffer
from memory.core.errors import InvalidInput, Stale
from memory.core.findings.checks import rejection_message
from memory.core.markdown.gist import gist_key
from memory.core.markdown.outline import append_to_section, outline
from memory.core.merge.three_way import Clash, Side, merge
from memory.core.messages import plural, quoted
from memory.core.store.snapshot import Snapshot
from memory.core.text import join_lines, split_lines, version_of
from memory.core.writes.changes import Change, Edit, Revised
from memory.core.writes.echo import without_echo

_TRY_AGAIN = (
    "Nothing was written. `content` is the memory as it is now: make your change to it and send it again."
)


@dataclass(frozen=True)
class Update(Change):
    """An agent's whole text. It is merged with the file, so that lines the agent has not seen are kept."""

    content: str
    seen: str | None
    base_version: str | None
    base_text: str | None  # None if that version is unknown, or may not be merged with
    rejected: Mapping[str, str]

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        current = snapshot.text
        sent = without_echo(self.content, current)
        text = _merged(self._base(current, with_proposal), sent, with_proposal, current, self.rejected)
        notes = []
        if sent != self.content:
            notes.append("The truncation warning is not part of the memory, and was not stored.")
        if text != sent:
            notes += self._about_the_merge(sent, text)
        return Revised(text, merged=text != sent, notes=tuple(notes), sent=sent)

    def _base(self, current: str, with_proposal: str) -> str:
        if self.base_version is None:
            return with_proposal if self.seen is None else self.seen
        if self.base_version == version_of(current):
            # With a proposal pending, the caller has also seen what it sent, and may be taking that back.
            return current if with_proposal == current or self.seen is None else self.seen
        if self.base_text is None:
            raise _stale(current, f"{quoted(self.base_version)} is not the current version of this memory.")
        return self.base_text

    def _about_the_merge(self, sent: str, text: str) -> list[str]:
        kept = count_lost(text, sent)
        what = (
            f"Kept {plural(kept, 'line')} that you have not seen"
            if kept
            else "Merged with changes made by others"
        )
        left_out = {gist_key(line) for line in set(split_lines(sent)).difference(split_lines(text))}
        reasons = [rejection_message(self.rejected[key]) for key in left_out if key in self.rejected]
        return [f"{what}. Call read_working_memory for the whole memory.", *reasons]


@dataclass(frozen=True)
class Append(Edit):
    addition: str
    title: str  # of the section; empty for the end of the file

    def edit(self, text: str) -> str:
        lines = split_lines(text)
        shape = outline(lines)
        section = shape.find(self.title) if self.title else next(reversed(shape.sections), None)
        body = "\n".join(["", *lines[section.start : section.end], ""]) if section else ""
        if "\n" + self.addition.strip("\n") + "\n" in body:
            return text  # a retry, or a fact that was saved before
        if self.title:
            return append_to_section(text, self.title, self.addition)
        return join_lines([*lines, *split_lines(self.addition)])


@dataclass(frozen=True)
class Substitute(Edit):
    old: str
    new: str

    def edit(self, text: str) -> str:
        at = text.find(self.old)
        if at < 0:
            raise InvalidInput(
                "`old` is not in the memory. Call read_working_memory, and copy the passage exactly."
            )
        if text.find(self.old, at + 1) >= 0:
            raise InvalidInput("`old` is in the memory more than once. Include more of the text around it.")
        return text[:at] + self.new + text[at + len(self.old) :]


@dataclass(frozen=True)
class Consolidate(Edit):
    buffer: Buffer
    item_id: str
    section: str

    def edit(self, text: str) -> str:
        return consolidated_text(text, self.buffer, self.item_id, self.section)


def count_lost(before: str, after: str) -> int:
    lost = Counter(split_lines(before)) - Counter(split_lines(after))
    return sum(count for line, count in lost.items() if line.strip())


def _merged(base: str, sent: str, with_proposal: str, current: str, rejected: Mapping[str, str]) -> str:
    result, in_file = merge(base, sent, with_proposal), set(split_lines(current))

    def is_own(clash: Clash) -> bool:
        """It clashes only with the caller's own proposal, or rewords a line that review will know."""
        if clash.theirs:
            return in_file.isdisjoint(clash.theirs)
        return in_file.issuperset(clash.base) or all(gist_key(line) in rejected for line in clash.base)

    if real := [clash for clash in result.clashes if not is_own(clash)]:
        lines = ", ".join(quoted(clash.base[0]) for clash in real[:3])
        raise _stale(current, f"Someone else changed lines that you changed too: {lines}.")
    return result.text({clash.key: Side.MINE for clash in result.clashes})


def _stale(current: str, cause: str) -> Stale:
    return Stale(f"{cause} {_TRY_AGAIN}", current, version_of(current))
