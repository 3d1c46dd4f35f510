"""What the tools work on. The library has one in files and RAM, and the server one with a database."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from memory.core.buffer import Buffer, Outcome
from memory.core.cut import Cut
from memory.core.snapshot import Snapshot
from memory.core.text import plural, version_of

Result = dict[str, Any]

CONVERTED = "The file is now UTF-8, which the Wunderland runtime reads."


class Status(StrEnum):
    SAVED = "saved"
    MERGED = "merged"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class Written:
    status: Status
    before: str
    text: str  # the memory now
    cut: Cut
    remarks: tuple[str, ...] = ()

    @property
    def version(self) -> str:
        return version_of(self.text)

    @property
    def notes(self) -> list[str]:
        """What whoever wrote should know."""
        over = (
            f"The file is whole, but over its share: {plural(len(self.cut.dropped_lines), 'line')} "
            f"will not reach the agent ({self.cut.dropped_label})."
        )
        return [*self.remarks, *([over] if self.cut.truncated else [])]


class Workspace(Protocol):
    """One caller's view of one agent."""

    seen: str | None  # the text that this caller's next update is taken to be based on

    def read(self) -> Snapshot:
        """The agent as it is now. The caller is about to be given all of it."""

    def known_text(self, version: str) -> str | None: ...

    def write(self, revise: Callable[[str], str], note: str = "") -> Written:
        """Replace the memory with what `revise` makes of it, under the lock."""

    def buffer(self) -> Buffer: ...

    def change_buffer(self, act: Callable[[Buffer], Outcome]) -> tuple[Outcome, Buffer]: ...
