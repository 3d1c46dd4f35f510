"""What the tools work on: files and RAM in the library, and the database too behind every other door."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from memory.core.buffer.model import Buffer, BufferResult
from memory.core.findings.kinds import Finding
from memory.core.prompt.cut import Cut
from memory.core.recall.cue import WrittenOrder
from memory.core.store.snapshot import Snapshot
from memory.core.tools.seen import Seen
from memory.core.writes.changes import Change
from memory.core.writes.result import Written


@dataclass(frozen=True)
class Measures:
    """A memory's size, its limit, and the lines that are left out."""

    tokens: int
    limit: int
    dropped_lines: tuple[int, ...]

    @classmethod
    def of(cls, cut: Cut) -> "Measures":
        return cls(cut.whole_tokens, cut.limit, cut.dropped_lines)


class ReadableWorkspace(Protocol):
    """What a read of the memory needs."""

    seen: Seen

    def read(self) -> Snapshot:
        """The agent's files as they are now, which are about to be shown to the caller."""

    def written_order(self, snapshot: Snapshot) -> WrittenOrder:
        """The order in which the memory's lines were written, if there is a history."""

    def assess(self, snapshot: Snapshot) -> tuple[Measures, list[Finding]]:
        """The figures and findings of the memory that `read` gave."""


class Workspace(ReadableWorkspace, Protocol):
    """One caller's view of one agent."""

    def current(self) -> Snapshot:
        """Like `read`, but the files will not be shown to the caller."""

    def known_text(self, version: str) -> str | None:
        """The text of a version of this memory, if it is still known."""

    def rejected(self) -> Mapping[str, str]:
        """The reviewer's reason for each rejected or reverted line, keyed by the line's `meaning`."""

    def write(self, change: Change, note: str = "", *, seen: str | None = None) -> Written:
        """Apply a change under the lock. A caller that sends a whole text also gives what it had `seen`."""

    def buffer(self) -> Buffer: ...

    def change_buffer(self, act: Callable[[Buffer], BufferResult]) -> tuple[BufferResult, Buffer]: ...
