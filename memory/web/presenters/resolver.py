"""A merge's clashes, laid out for a person to decide."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from memory.core.merge.clashes import MOST_ASKED, Clash, Merge, Side
from memory.core.merge.diff import Row, diff
from memory.core.text import join_lines

_MOST_LINES = 1_000  # of one side, in all parts together


@dataclass(frozen=True)
class Part:
    clash: Clash
    after: str  # the nearest line above it that merged cleanly and has a word, unlike `---`
    mine: list[Row]
    theirs: list[Row]
    side: Side | None
    base: tuple[str, ...]
    is_shortened: bool  # whether some of its lines are not shown
    count: int = 1  # the last part stands for all the clashes that are not shown


def parts(merge: Merge, sides: Mapping[str, Side]) -> list[Part]:
    clashes = []
    after = ""
    for part in merge.parts:
        if isinstance(part, Clash):
            clashes.append((part, after))
        elif any(map(str.isalnum, part)):
            after = part
    most_lines = _MOST_LINES // max(1, min(len(clashes), MOST_ASKED))
    found = [_part(clash, after, sides, most_lines) for clash, after in clashes[:MOST_ASKED]]
    if rest := merge.the_rest:
        found.append(replace(_part(rest, "", sides, most_lines), count=len(clashes) - MOST_ASKED))
    return found


def _part(clash: Clash, after: str, sides: Mapping[str, Side], most_lines: int) -> Part:
    rows = diff(join_lines(clash.theirs[:most_lines]), join_lines(clash.mine[:most_lines])).rows
    return Part(
        clash,
        after,
        mine=[row for row in rows if row.new_number],
        theirs=[row for row in rows if row.old_number],
        side=sides.get(clash.key),
        base=clash.base[:most_lines],
        is_shortened=max(map(len, (clash.base, clash.mine, clash.theirs))) > most_lines,
    )
