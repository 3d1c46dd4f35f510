"""The result of a write."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from memory.core.findings.kinds import Finding
from memory.core.markdown import expiry
from memory.core.messages import plural
from memory.core.prompt.cut import Cut, label_of
from memory.core.store import atomic_save
from memory.core.store.snapshot import Snapshot
from memory.core.text import split_lines, version_of
from memory.core.writes.changes import Revised

_MOST_RISKS = 10


class WriteStatus(StrEnum):
    SAVED = "saved"
    MERGED = "merged"
    UNCHANGED = "unchanged"
    PENDING = "pending"


@dataclass(frozen=True)
class Written:
    old: Snapshot
    revised: Revised
    text: str  # what was written, or what waits for review
    remarks: tuple[str, ...] = ()  # what pins and the policy did to the write
    findings: tuple[Finding, ...] = ()  # the findings that this write introduced
    proposal_id: int | None = None

    @property
    def status(self) -> WriteStatus:
        if self.proposal_id:
            return WriteStatus.PENDING
        if atomic_save.is_in_file(self.old, self.text):
            return WriteStatus.UNCHANGED
        return WriteStatus.MERGED if self.revised.merged else WriteStatus.SAVED

    @property
    def before(self) -> str:
        return self.old.text

    @cached_property
    def cut(self) -> Cut:
        return self.old.cut(self.text)

    @property
    def in_file(self) -> str:
        """The text that the file has now."""
        return self.before if self.proposal_id else self.text

    @property
    def version(self) -> str:
        return version_of(self.in_file)

    @property
    def report(self) -> str:
        """The line that a command prints about the write."""
        return " ".join([f"{self.status.capitalize()}: version {self.version}.", *self.notes])

    @property
    def notes(self) -> list[str]:
        """What the writer should know."""
        notes = []
        if self.proposal_id:
            notes.append(f"This is not saved yet. It waits for review as proposal {self.proposal_id}.")
        notes += self.remarks
        if self.old.decoded.needs_conversion and not self.proposal_id:
            notes.append("The file is now UTF-8, which every runtime reads.")
        for risk in [finding for finding in self.findings if finding.risky][:_MOST_RISKS]:
            notes.append(f"Line {risk.line}: {risk.message}" if risk.line else risk.message)
        if self.cut.truncated:
            notes += self._about_the_cut()
        if hidden := self._added_under_expired_lines():
            notes.append(
                f"Lines under an expired line are left out of the prompt ({label_of(hidden)}). Move them "
                "to another section."
            )
        return notes

    def _about_the_cut(self) -> list[str]:
        cut = self.cut
        if cut.split is None:  # another runtime's cut, which has no recall
            return [
                "The memory is over its limit, so the prompt leaves out "
                f"{plural(len(cut.dropped_lines), 'line')} ({cut.dropped_label}). The file keeps every line."
            ]
        notes = [
            "The memory is over its limit, so each message recalls the lines that it needs. The file keeps "
            "every line."
        ]
        if waiting := self._added_among(cut.split.left_over):
            notes.append(
                f"The part that every prompt has is full, so the prompt leaves out {label_of(waiting)} "
                "unless recalled. To make room, move other lines out of the first section or a pinned "
                "section."
            )
        return notes

    def _added_under_expired_lines(self) -> list[int]:
        """The numbers of the lines added under an expired line. The expired line itself is a finding."""
        if not self.cut.ignored_lines:
            return []
        under = expiry.left_out(self.text).difference(expiry.expired(self.text))
        return self._added_among({index + 1 for index in under}.intersection(self.cut.ignored_lines))

    def _added_among(self, numbers: Collection[int]) -> list[int]:
        if not numbers:
            return []
        lines = split_lines(self.text)
        had = {"", *split_lines(self.old.decoded.text)}
        return sorted(number for number in numbers if lines[number - 1] not in had)
