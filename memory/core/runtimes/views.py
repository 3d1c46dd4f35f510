"""The ways in which a memory can be cut, and which of them applies to an agent."""

from enum import StrEnum

from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import Cut, cut
from memory.core.runtimes import wunderland
from memory.core.runtimes.wunderland_folders import Usage
from memory.core.text import Decoded


class View(StrEnum):
    STANDARD = "standard"  # as documented, and as our own prompts are built
    RUNTIME = "runtime"  # as the Wunderland runtime does it

    @classmethod
    def of(cls, usage: Usage) -> "View":
        return cls.RUNTIME if usage.mode else cls.STANDARD

    @property
    def keeps_pins(self) -> bool:
        return self is View.STANDARD

    def cut(self, text: str, file: Decoded, budget: int, counter: TokenCounter) -> Cut:
        if self is View.RUNTIME:  # it counts line ends as they are in the file
            return wunderland.cut_like_runtime(file.with_line_ends(text), budget, counter)
        return cut(text, budget, counter)
