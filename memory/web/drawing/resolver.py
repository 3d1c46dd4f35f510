"""A merge's clashes, laid out for a person to decide."""

from collections.abc import Mapping
from dataclasses import dataclass

from memory.core.merge.clashes import Clash, Merge, Side
from memory.core.merge.diff import Row, diff
from memory.core.text import join_lines


@dataclass(frozen=True)
class Part:
    clash: Clash
    after: str  # the nearest settled line above it
    mine: list[Row]
    theirs: list[Row]
    side: Side | None


def parts(merge: Merge, sides: Mapping[str, Side]) -> list[Part]:
    found = []
    after = ""
    for part in merge.parts:
        if isinstance(part, Clash):
            rows = diff(join_lines(part.theirs), join_lines(part.mine)).rows
            mine = [row for row in rows if row.new_number]
            theirs = [row for row in rows if row.old_number]
            found.append(Part(part, after, mine, theirs, sides.get(part.key)))
        elif part.strip():
            after = part
    return found
