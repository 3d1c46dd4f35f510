"""Enforces pins. A pin is a person's decision, so no tool write can change its line or that line's path."""

from collections import Counter, defaultdict
from contextlib import suppress
from typing import NamedTuple

from rapidfuzz import fuzz

from memory.core.errors import InvalidInput
from memory.core.markdown import similarity
from memory.core.markdown.equivalence import gist, key_and_value, statement
from memory.core.markdown.layout import MARKDOWN, Layout
from memory.core.markdown.lines import has_words
from memory.core.markdown.outline import ROOT, Outline, outline
from memory.core.markdown.pin_marker import PIN, is_pinned, unpinned
from memory.core.merge.line_match import match
from memory.core.merge.placement import Misplaced
from memory.core.merge.revert import restored
from memory.core.messages import plural, quoted
from memory.core.text import join_lines, split_lines

_ALTERED_COPY = 85  # percent alike
_LONGEST_COMPARED = 1_000
_MOST_COMPARED_PAIRS = 5_000  # beyond this, an altered copy is recognised only by its position
_MOST_NOTES = 20


class Dropped(NamedTuple):
    line: str
    pin: str  # the pinned line that it tried to replace


class Enforced(NamedTuple):
    text: str
    notes: list[str]  # for the agent
    dropped: list[Dropped]


def pinned_facts(text: str) -> set[str]:
    """The keys of the facts that are pinned."""
    if PIN not in text:
        return set()
    shape = outline(text)
    return {shape.fact_keys[index] for index in _pins(shape)}


def toggled(text: str, number: int) -> str:
    lines = text.split("\n")
    line = lines[number - 1] if 1 <= number <= len(lines) else ""
    marked = f"{line.rstrip()} {PIN}"
    if not has_words(line) or not is_pinned(marked):  # a code fence cannot be pinned
        raise InvalidInput(f"Line {number} has nothing to pin.")
    lines[number - 1] = unpinned(line) if is_pinned(line) else marked
    return "\n".join(lines)


def enforced(current: str, proposed: str, layout: Layout = MARKDOWN, sent: str | None = None) -> Enforced:
    """`proposed` with exactly the pins of `current`. `sent` is the writer's own text, if that was merged."""
    if PIN not in current and PIN not in proposed:
        return Enforced(proposed, [], [])
    outlined = layout.outlined(proposed)
    text, notes, dropped = _enforced(
        layout.outlined(current), outlined, outlined if sent is None else layout.outlined(sent)
    )
    if text == outlined:
        return Enforced(proposed, notes, [])
    return Enforced(
        layout.tidied(join_lines(layout.written(split_lines(text)))),
        notes,
        [Dropped(layout.written([line])[-1], layout.written([pin])[-1]) for line, pin in dropped],
    )


def _enforced(current: str, proposed: str, sent: str) -> Enforced:
    old = outline(current)
    guard = _Guard(old, outline(proposed), outline(sent))
    lines = guard.lines()
    text = proposed if lines == guard.new.lines else join_lines(lines)
    notes = guard.notes

    new = outline(text)
    present = Counter(new.fact_keys[index] for index in _pins(new))
    missing = []
    for pin in _pins(old):
        present[old.fact_keys[pin]] -= 1
        if present[old.fact_keys[pin]] < 0:
            missing.append(pin)
            notes.append(f"A person pinned {quoted(statement(old.lines[pin]))}, so it stays.")
    if missing:
        # Only parents with the same path count, so a pin does not follow a heading that was renamed.
        pairs = {i: j for i, j in match(old, new).pairs.items() if old.fact_keys[i] == new.fact_keys[j]}
        with suppress(Misplaced):  # the pin is then still missing, which is refused below
            text = restored(old, new, pairs, missing)
    if displaced := pinned_facts(current) ^ pinned_facts(text):  # such as by a fence that is left open
        line = next((old.lines[pin] for pin in _pins(old) if old.fact_keys[pin] in displaced), PIN)
        raise InvalidInput(
            f"A person pinned {quoted(statement(line))}, and this text has no place for it. "
            "Nothing was written. Call read_working_memory, and keep that line where it is."
        )
    notes = list(dict.fromkeys(notes))
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"The same applies to {plural(len(notes) - _MOST_NOTES, 'more pinned line')}."]
    return Enforced(text, notes, guard.dropped)


class _Guard:
    """Checks each proposed line. It restores altered copies of pinned lines, and strips new pins."""

    def __init__(self, old: Outline, new: Outline, sent: Outline) -> None:
        self.old = old
        self.new = new
        self.notes: list[str] = []
        self.dropped: list[Dropped] = []
        pins = _pins(old)
        in_new, in_sent = set(new.fact_keys.values()), set(sent.fact_keys.values())
        # Pins not yet found, by their fact keys.
        self._unplaced: defaultdict[str, list[int]] = defaultdict(list)
        self._same_gist: dict[tuple[str, str], int] = {}  # pins, by their parent's key and their gist
        for pin in pins:
            self._unplaced[old.fact_keys[pin]].append(pin)
            self._same_gist.setdefault((_parent_key(old, pin), gist(old.lines[pin])), pin)
        self._wordings = {old.wordings[pin] for pin in pins}
        self._absent = {pin for pin in pins if old.fact_keys[pin] not in in_new}
        self._replaceable = self._absent | {pin for pin in pins if old.fact_keys[pin] not in in_sent}
        # Replaceable pins, by their parent's key.
        self._under: defaultdict[str, list[int]] = defaultdict(list)
        for pin in sorted(self._replaceable):
            self._under[_parent_key(old, pin)].append(pin)
        self._pairs_left = _MOST_COMPARED_PAIRS
        self._absent_wordings = {old.wordings[pin] for pin in self._absent}
        self._unpinned = Counter(
            old.fact_keys[index] for index in old.written if not is_pinned(old.lines[index])
        )
        self._origins = {j: i for i, j in match(old, new).pairs.items()}

    def lines(self) -> list[str]:
        checked = (
            self._checked(index) if line.strip() else line for index, line in enumerate(self.new.lines)
        )
        return [line for line in checked if line is not None]

    def _checked(self, index: int) -> str | None:
        """The line to store for one proposed line, or None if it is removed."""
        line = self.new.lines[index]
        key = self.new.fact_keys[index]
        if self._unplaced.get(key) and (is_pinned(line) or not self._unpinned[key]):
            return self._place(self._unplaced[key][0], index)
        if self._unpinned[key] > 0:
            self._unpinned[key] -= 1
        elif (pin := self._original_of(index)) is not None:
            if statement(line) != statement(self.old.lines[pin]):
                said = quoted(statement(self.old.lines[pin]))
                self.notes.append(f"A person pinned {said}, so your altered copy was not stored.")
                self.dropped.append(Dropped(line, self.old.lines[pin]))
            self._replaceable.discard(pin)
            is_missing = pin in self._absent and pin in self._unplaced[self.old.fact_keys[pin]]
            if is_missing and _parent_key(self.new, index) == _parent_key(self.old, pin):
                return self._place(pin, index)
            return self._dropped(index, self._in_place_of(pin, index))
        elif self.new.wordings[index] in (self._wordings if is_pinned(line) else self._absent_wordings):
            return self._dropped(index, line)  # a prompt may have shown the pin under another parent
        if is_pinned(line):
            self.notes.append("Only a person can pin a line, so it was saved without the pin.")
        return unpinned(line)

    def _place(self, pin: int, index: int) -> str:
        self._unplaced[self.old.fact_keys[pin]].remove(pin)
        return self._in_place_of(pin, index)

    def _in_place_of(self, pin: int, index: int) -> str:
        if self.old.indents[pin] == self.new.indents[index]:
            return self.old.lines[pin]
        return " " * self.new.indents[index] + self.old.lines[pin].lstrip(" \t")

    def _dropped(self, index: int, otherwise: str) -> str | None:
        """Remove a line, unless it has children, which would then fall under the line above."""
        return unpinned(otherwise) if index in self.new.children else None

    def _original_of(self, index: int) -> int | None:
        """The pin under the same parent that a line repeats or replaces, if any."""
        line = self.new.lines[index]
        origin = self._origins.get(index)
        if origin in self._replaceable and self.old.wordings[origin] != self.new.wordings[index]:
            return origin
        parent = _parent_key(self.new, index)
        compared = self._under.get(parent, [])[: self._pairs_left]
        self._pairs_left -= len(compared)
        siblings = [pin for pin in compared if pin in self._replaceable]
        if (repeated := self._same_gist.get((parent, gist(line)))) is not None:
            siblings.append(repeated)
        pin = max(siblings, key=lambda pin: _likeness(line, self.old.lines[pin]), default=None)
        if pin is None or (score := _likeness(line, self.old.lines[pin])) < _ALTERED_COPY:
            return None
        is_other_edit = origin is not None and _likeness(line, self.old.lines[origin]) > score
        return None if is_other_edit else pin


def _pins(shape: Outline) -> list[int]:
    return [index for index, line in enumerate(shape.lines) if is_pinned(line)]


def _parent_key(shape: Outline, index: int) -> str:
    parent = shape.parents[index]
    return "" if parent == ROOT else shape.fact_keys[parent]


def _likeness(line: str, other: str) -> float:
    said = gist(line)[:_LONGEST_COMPARED]
    other_said = gist(other)[:_LONGEST_COMPARED]
    ratio = fuzz.ratio(said, other_said) if said else 0
    if key_and_value(line) and key_and_value(other):
        return max(ratio, _ALTERED_COPY) if similarity.same_key(line, other) else 0
    return ratio
