"""The result of a merge: settled lines, and clashes for a person to decide."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain

from memory.core.errors import Conflict
from memory.core.markdown.layout import MARKDOWN, Layout
from memory.core.merge import placement
from memory.core.messages import plural
from memory.core.text import version_of

MOST_ASKED = 100


class Side(StrEnum):
    MINE = "mine"
    THEIRS = "theirs"
    BOTH = "both"


@dataclass(frozen=True)
class Clash:
    """Lines that the two sides changed in different ways."""

    base: tuple[str, ...]
    mine: tuple[str, ...]
    theirs: tuple[str, ...]
    occurrence: int = 0  # tells apart clashes that read the same

    @property
    def key(self) -> str:
        """A digest of the clash, so that a choice never applies to lines that the person did not see."""
        return version_of(repr(self))[:16]

    def taking(self, side: Side) -> tuple[str, ...]:
        return {Side.MINE: self.mine, Side.THEIRS: self.theirs, Side.BOTH: self.theirs + self.mine}[side]


@dataclass(frozen=True)
class Merge:
    """Settled lines and clashes, in file order. It has no text until every clash is decided."""

    parts: tuple[str | Clash, ...]
    final_newline: bool
    layout: Layout = MARKDOWN

    @property
    def clashes(self) -> list[Clash]:
        return [part for part in self.parts if isinstance(part, Clash)]

    @property
    def the_rest(self) -> Clash | None:
        """The clashes after the first `MOST_ASKED`, as one. A person chooses one side for all of them."""
        if not (rest := self.clashes[MOST_ASKED:]):
            return None
        base, mine, theirs = (
            tuple(chain(*side)) for side in zip(*((c.base, c.mine, c.theirs) for c in rest), strict=True)
        )
        return Clash(base, mine, theirs, occurrence=-1)

    def every_side(self, sides: Mapping[str, Side]) -> Mapping[str, Side]:
        """`sides`, with the choice for `the_rest` given to each clash in it."""
        if (rest := self.the_rest) is None or (side := sides.get(rest.key)) is None:
            return sides
        return {**{clash.key: side for clash in self.clashes[MOST_ASKED:]}, **sides}

    @property
    def with_both_sides(self) -> str:
        """The text with both sides of every clash, for when nobody can be asked to choose."""
        return self.text_with(lambda clash: clash.taking(Side.BOTH))

    def text(self, sides: Mapping[str, Side]) -> str:
        """Raises `Misplaced` if these choices together would misplace a line."""
        lines = self.lines_with(lambda clash: clash.taking(sides[clash.key]))
        return self._joined(placement.checked(lines, "Choose the same side for the parts around it."))

    def text_with(self, lines_of: Callable[[Clash], tuple[str, ...]]) -> str:
        """The text with the same side taken in every clash. `merge` has already checked the placement."""
        return self._joined(placement.laid_out(self.lines_with(lines_of))[0])

    def lines_with(self, lines_of: Callable[[Clash], tuple[str, ...]]) -> list[str]:
        lines: list[str] = []
        for part in self.parts:
            lines += [part] if isinstance(part, str) else lines_of(part)
        return lines

    def _joined(self, lines: list[str]) -> str:
        return self.layout.tidied("\n".join(lines) + ("\n" if lines and self.final_newline else ""))


class MergeConflict(Conflict):
    def __init__(self, merge: Merge, mine: str, theirs: str, problem: str = "") -> None:
        super().__init__(
            f"The memory has changed since this text was read, and {plural(len(merge.clashes), 'part')} "
            "cannot be merged. Nothing was written."
        )
        self.problem = problem  # why the sides that were chosen do not go together
        self.merge = merge
        self.mine = mine
        self.theirs = theirs
        self.version = version_of(theirs)
