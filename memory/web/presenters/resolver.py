"""A merge's clashes, laid out for a person to decide."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import attrgetter

from memory.core.findings.secrets import masked_below_labels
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
    if not clashes:
        return []
    most_lines = _MOST_LINES // min(len(clashes), MOST_ASKED)
    texts = [join_lines(merge.lines_with(attrgetter(side))) for side in ("base", "mine", "theirs")]
    found = [_part(clash, after, sides, most_lines, texts) for clash, after in clashes[:MOST_ASKED]]
    if rest := merge.the_rest:
        found.append(replace(_part(rest, "", sides, most_lines, texts), count=len(clashes) - MOST_ASKED))
    return found


def _part(clash: Clash, after: str, sides: Mapping[str, Side], most_lines: int, texts: list[str]) -> Part:
    base, mine, theirs = (
        tuple(masked_below_labels(line, texts) for line in side[:most_lines])
        for side in (clash.base, clash.mine, clash.theirs)
    )
    rows = diff(join_lines(theirs), join_lines(mine)).rows
    return Part(
        clash,
        masked_below_labels(after, texts),
        mine=[row for row in rows if row.new_number],
        theirs=[row for row in rows if row.old_number],
        side=sides.get(clash.key),
        base=base,
        is_shortened=max(map(len, (clash.base, clash.mine, clash.theirs))) > most_lines,
    )
