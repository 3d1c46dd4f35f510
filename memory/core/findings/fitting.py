"""Ways to get more of an overfull memory to the agent. Each is only an offer."""

from collections.abc import Iterator
from dataclasses import dataclass

from memory.core.findings import checks
from memory.core.findings.kinds import FindingKind
from memory.core.markdown.outline import outline
from memory.core.markdown.pin_marker import is_pinned
from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.merge.diff import Diff, diff
from memory.core.prompt.cut import Cut
from memory.core.runtimes import wunderland
from memory.core.runtimes.views import View
from memory.core.store.snapshot import Snapshot
from memory.core.text import join_lines, split_lines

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
    for title, lines in _offers(snapshot, text, cut, view):
        if lines != split_lines(text):
            new = join_lines(lines)
            after = snapshot.cut(new, budget, view)
            fits.append(Fit(title, new, cut.whole_tokens - after.whole_tokens, after, diff(text, new)))
    return fits


def _offers(snapshot: Snapshot, text: str, cut: Cut, view: View) -> Iterator[tuple[str, list[str]]]:
    lines = split_lines(text)
    first_dropped = cut.dropped_lines[0] - 1
    if not view.keeps_pins and any(map(is_pinned, lines[first_dropped:])):
        yield wunderland.MOVE_PINS, sorted(lines, key=lambda line: not is_pinned(line))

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
    below = [(section, end) for section, end in spans if end > first_dropped and section != peers[0]]
    for section, end in below[:_MOST_MOVES]:
        top = peers[0].start
        block = "\n".join(lines[section.start : end]).rstrip().split("\n")
        moved = [*lines[:top], *block, "", *lines[top : section.start], *lines[end:]]
        yield f"Move “{section.title}” above the cut", split_lines("\n".join(moved).rstrip())
