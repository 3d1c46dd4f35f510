"""Ways to get more of an overfull memory to the agent. Each is only an offer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from memory.core.findings import checks
from memory.core.findings.kinds import FindingKind
from memory.core.markdown.outline import outline
from memory.core.markdown.pin_marker import is_pinned
from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.merge import lifting
from memory.core.merge.diff import Diff, diff
from memory.core.prompt.cut import Cut
from memory.core.runtimes.views import View
from memory.core.store.snapshot import Snapshot
from memory.core.text import join_lines, split_lines

MOVE_PINS = "Move the pinned lines to where they are delivered"
_MOST_MOVES = 4


@dataclass(frozen=True)
class Fit:
    title: str
    text: str
    tokens_saved: int
    cut: Cut
    diff: Diff


def ways_to_fit(snapshot: Snapshot, text: str, budget: int | None, view: View) -> list[Fit]:
    cut = snapshot.cut(text, budget, view)
    if not cut.truncated:
        return []
    fits = []
    for title, lines in _offers(snapshot, text, cut, partial(snapshot.cut, budget=budget, view=view), view):
        if lines != split_lines(text):
            new = join_lines(lines)
            after = snapshot.cut(new, budget, view)
            fits.append(Fit(title, new, cut.whole_tokens - after.whole_tokens, after, diff(text, new)))
    return fits


def _offers(
    snapshot: Snapshot, text: str, cut: Cut, cut_of: Callable[[str], Cut], view: View
) -> Iterator[tuple[str, list[str]]]:
    lines = split_lines(text)
    first_dropped = cut.dropped_lines[0] - 1
    if view is not View.STANDARD:  # our own cut keeps pins wherever they are
        yield MOVE_PINS, split_lines(_with_pins_delivered(snapshot, text, cut_of))

    repeats = {each.line for each in checks.in_text(snapshot, text) if each.kind is FindingKind.DUPLICATE}
    yield "Drop duplicates", [line for n, line in enumerate(lines, 1) if n not in repeats or is_pinned(line)]

    hints = {comment[0] for comment in checks.COMMENT.finditer(DEFAULT_TEMPLATE + snapshot.template)}
    yield "Drop the template's hint comments", [line for line in lines if line.strip() not in hints]

    sections = [section for section in outline(text).sections if section.level]
    level = (
        sections[-1].level if len(sections) == 1 else min((each.level for each in sections[1:]), default=0)
    )
    peers = [section for section in sections if section.level == level]
    spans = zip(peers, [*(peer.start for peer in peers[1:]), len(lines)], strict=False)
    below = [
        (section, end)
        for section, end in spans
        if end > first_dropped and section.start < cut.dropped_lines[-1] and section != peers[0]
    ]
    for section, end in below[:_MOST_MOVES]:
        top = peers[0].start
        block = "\n".join(lines[section.start : end]).rstrip().split("\n")
        moved = [*lines[:top], *block, "", *lines[top : section.start], *lines[end:]]
        yield f"Move “{section.title}” above the cut", split_lines("\n".join(moved).rstrip())


def _with_pins_delivered(snapshot: Snapshot, text: str, cut_of: Callable[[str], Cut]) -> str:
    """A pin stays in its section if that is enough. Otherwise it goes to the top, and names its path."""

    def lost_in(text: str) -> list[int]:
        return [number - 1 for number, _ in checks.undelivered_pins(snapshot, text, cut_of(text))]

    lost = lost_in(text)
    in_their_sections = lifting.to_top_of_parents(text, lost)
    if not lost_in(in_their_sections):
        return in_their_sections if lost else text
    moved = lifting.with_first(*lifting.split_off(text, lost))
    if lost_in(moved):  # they have pushed others out, so all go
        pins = [index for index, line in enumerate(split_lines(text)) if is_pinned(line)]
        return lifting.with_first(*lifting.split_off(text, pins))
    return moved
