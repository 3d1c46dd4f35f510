"""What the tools work on. The library has one in files and RAM, and the server one with a database."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from memory.core.buffer.model import Buffer, BufferResult
from memory.core.findings.kinds import Finding
from memory.core.messages import plural
from memory.core.prompt.cut import Cut
from memory.core.store.snapshot import Snapshot
from memory.core.text import version_of

Result = dict[str, Any]

CONVERTED = "The file is now UTF-8, which the Wunderland runtime reads."


class Status(StrEnum):
    SAVED = "saved"
    MERGED = "merged"
    UNCHANGED = "unchanged"
    PENDING = "pending"


@dataclass(frozen=True)
class Measures:
    """How a memory stands against its share."""

    tokens: int
    limit: int
    dropped_lines: tuple[int, ...]

    @classmethod
    def of(cls, cut: Cut) -> "Measures":
        return cls(cut.whole_tokens, cut.limit, cut.dropped_lines)


@dataclass(frozen=True)
class Written:
    status: Status
    before: str
    text: str  # what was written, or what waits for review
    cut: Cut
    remarks: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()  # those that this write brought
    proposal_id: int | None = None

    @property
    def version(self) -> str:
        """Of the memory as it is now."""
        return version_of(self.before if self.status is Status.PENDING else self.text)

    @property
    def notes(self) -> list[str]:
        """What whoever wrote should know."""
        over = (
            f"The text is whole, but over its share: {plural(len(self.cut.dropped_lines), 'line')} "
            f"will not reach the agent ({self.cut.dropped_label})."
        )
        held = (
            [f"It is not saved yet: it waits for review as proposal {self.proposal_id}."]
            if self.proposal_id
            else []
        )
        risks = [
            f"Line {each.line}: {each.message}" if each.line else each.message
            for each in self.findings
            if each.risky
        ]
        return [*held, *self.remarks, *risks[:10], *([over] if self.cut.truncated else [])]


class Workspace(Protocol):
    """One caller's view of one agent."""

    seen: str | None  # the text that this caller's next update is taken to be based on

    def read(self) -> Snapshot:
        """The agent as it is now. The caller is about to be given all of it."""

    def known_text(self, version: str) -> str | None: ...

    def assess(self, snapshot: Snapshot) -> tuple[Measures, list[Finding]]:
        """The figures and findings of the memory that `read` gave."""

    def news(self) -> list[Result]:
        """What has become of this caller's proposals: each one's `id`, `status` and `reason`."""

    def rejected(self) -> Mapping[str, str]:
        """The reviewer's reason for each line that was turned down, by its `gist_key`."""

    def write(self, revise: Callable[[str, str], str], note: str = "", *, whole: bool = False) -> Written:
        """Replace the memory with what `revise` makes of it, under the lock.

        It is given the memory, and the memory as it would be with this caller's pending proposal.
        `whole` says that the caller sent the whole text, and not one edit.
        """

    def buffer(self) -> Buffer: ...

    def change_buffer(self, act: Callable[[Buffer], BufferResult]) -> tuple[BufferResult, Buffer]: ...
