"""Suggests edits after which a prompt leaves out less of a memory. None is applied here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from memory.core.findings import checks
from memory.core.markdown.blocks import LineKind
from memory.core.markdown.lines import is_fact
from memory.core.markdown.outline import Section, heading_title, outline
from memory.core.markdown.pin_marker import is_pinned
from memory.core.merge import rearrange
from memory.core.merge.diff import Diff, diff
from memory.core.merge.placement import Misplaced, as_written, checked
from memory.core.merge.tree import Tree
from memory.core.prompt.cut import Cut
from memory.core.runtimes.cut_modes import View
from memory.core.store.snapshot import Snapshot
from memory.core.text import join_lines, split_lines

MOVE_PINS = "Move the pinned lines into the part that the agent gets"
_MOST_MOVES = 4


@dataclass(frozen=True)
class Fit:
    title: str
    text: str
    tokens_saved: int
    cut: Cut
    diff: Diff
    gained: int  # how many facts are no longer left out
    lost: int  # how many are now left out instead


def ways_to_fit(snapshot: Snapshot, text: str) -> list[Fit]:
    """The suggestions that make the memory fit, or that bring in at least as many facts as they leave out.

    A pinned line is worth any number of others.
    """
    cut = snapshot.cut(text)
    if not cut.truncated:
        return []
    fits = []
    for title, edit in _offers(snapshot, text, cut):
        with suppress(Misplaced):  # an edit that would give a line another meaning is not offered
            if split_lines(new := edit()) != split_lines(text):
                fits.append(_fit(snapshot, title, text, new))
    return [
        fit
        for fit in fits
        if not fit.cut.truncated or (fit.gained and (fit.gained >= fit.lost or fit.title == MOVE_PINS))
    ]


def movable_sections(text: str) -> list[Section]:
    """The sections of the highest level below the title, each with its subsections."""
    shape = outline(text)
    sections = [section for section in shape.sections if section.level]
    if not sections:
        return []
    level = min(each.level for each in sections[1:] or sections)
    peers = [section for section in sections if section.level == level]
    ends = [*(peer.start for peer in peers[1:]), len(shape.lines)]
    return [replace(peer, end=end) for peer, end in zip(peers, ends, strict=True)]


def arranged(snapshot: Snapshot, text: str, first: Sequence[int]) -> Fit | None:
    """With these of the `movable_sections` at the top, in this order. None if that moves nothing."""
    sections = movable_sections(text)
    first = [place for place in first if place < len(sections)]
    if first == list(range(len(first))):
        return None
    new = rearrange.rearranged(text, first=[sections[place].start for place in first])
    return _fit(snapshot, "The sections in your order", text, new)


def _fit(snapshot: Snapshot, title: str, text: str, new: str) -> Fit:
    before, after = snapshot.cut(text), snapshot.cut(new)
    had, has = _delivered_facts(text, before), _delivered_facts(new, after)
    saved = before.whole_tokens - after.whole_tokens
    return Fit(title, new, saved, after, diff(text, new), len(has - had), len(had - has))


def _delivered_facts(text: str, cut: Cut) -> set[str]:
    shape = outline(text)
    hidden = {*cut.dropped_lines, *cut.ignored_lines}
    return {
        key
        for index, key in shape.fact_keys.items()
        if index + 1 not in hidden and is_fact(shape.lines[index])
    }


def _offers(snapshot: Snapshot, text: str, cut: Cut) -> Iterator[tuple[str, Callable[[], str]]]:
    lines = split_lines(text)
    first_dropped = cut.dropped_lines[0] - 1
    rearranged = partial(rearrange.rearranged, text)
    if snapshot.view is not View.STANDARD:  # our own cut keeps pins wherever they are
        yield MOVE_PINS, partial(_with_pins_delivered, snapshot, text)

    if any(gauge.unit == "line" and gauge.room < 0 for gauge in cut.gauges):
        yield "Remove blank lines", partial(_without_spacing, text)

    below = [
        section
        for section in movable_sections(snapshot.layout.outlined(text))[1:]
        if section.end > first_dropped
        and section.start < cut.dropped_lines[-1]
        and not snapshot.cut(join_lines(lines[section.start : section.end])).truncated  # it could fit whole
    ]
    for section in below[:_MOST_MOVES]:
        yield f"Move “{section.title}” to the top", partial(rearranged, first=[section.start])


def _without_spacing(text: str) -> str:
    """Drops the blank lines around headings and before items. Those between paragraphs mean something."""
    shape = outline(text)
    spacing: set[int] = set()
    for above, below in pairwise(shape.written):
        starts_anew = shape.kinds[below] is LineKind.ITEM or heading_title(shape.lines[below]) is not None
        if not shape.in_code(above) and (starts_anew or shape.kinds[above] is LineKind.HEADING):
            spacing.update(range(above + 1, below))
    tree = Tree.of_base(shape)
    kept = [index for index in range(len(shape.lines)) if index not in spacing]
    return join_lines(checked(as_written(tree, kept, (tree,)), "Remove them in the editor."))


def _with_pins_delivered(snapshot: Snapshot, text: str) -> str:
    """A pin stays in its section if that is enough. Otherwise it goes to the top, and names its path."""

    def lost_in(text: str) -> list[int]:
        return [number - 1 for number, _ in checks.undelivered_pins(snapshot, text, snapshot.cut(text))]

    lost = lost_in(text)
    in_their_sections = rearrange.to_top_of_parents(text, lost)
    if not lost_in(in_their_sections):
        return in_their_sections if lost else text
    moved = rearrange.with_first(*rearrange.split_off(text, lost))
    if lost_in(moved):  # they have pushed others out, so all go
        pins = [index for index, line in enumerate(split_lines(text)) if is_pinned(line)]
        return rearrange.with_first(*rearrange.split_off(text, pins))
    return moved
