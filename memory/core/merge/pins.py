"""A pin is a person's decision, kept in the file itself. No tool write can undo it."""

from collections import Counter
from typing import NamedTuple

from rapidfuzz import fuzz

from memory.core.errors import InvalidInput
from memory.core.markdown.gist import gist, key_and_value, statement
from memory.core.markdown.lines import has_words
from memory.core.markdown.outline import outline
from memory.core.markdown.pin_marker import PIN, is_pinned, unpinned
from memory.core.merge.three_way import with_line_back
from memory.core.messages import quoted
from memory.core.text import split_lines

_ALTERED_COPY = 85  # percent alike


class _PlacedLine(NamedTuple):
    section: str
    text: str


def toggled(text: str, number: int) -> str:
    lines = text.split("\n")
    if not 1 <= number <= len(lines) or not has_words(lines[number - 1]):
        raise InvalidInput(f"Line {number} has nothing to pin.")
    line = lines[number - 1]
    lines[number - 1] = unpinned(line) if is_pinned(line) else f"{line.rstrip()} {PIN}"
    return "\n".join(lines)


def enforced(current: str, proposed: str) -> tuple[str, list[str]]:
    """`proposed` with exactly the pins of `current`, and what to tell the agent about that."""
    if PIN not in current and PIN not in proposed:
        return proposed, []
    old, new = _placed(split_lines(current)), _placed(proposed.split("\n"))
    pins = [line for line in old if is_pinned(line.text)]
    familiar, replaced = set(old).difference(pins), set(old).difference(pins, new)
    absent, to_place = Counter(pins) - Counter(new), Counter(pins)
    lines, notes = [], []
    for line in new:
        original = None if line in familiar else _original_of(line, pins, replaced)
        if original is None:
            lines.append(line.text if line in familiar else unpinned(line.text))
            notes += ["Only a person can pin a line, so it was saved without the pin."] * is_pinned(line.text)
            continue
        if statement(line.text) != statement(original.text):
            notes.append(
                f"A person pinned {quoted(statement(original.text))}, so your altered copy was not stored."
            )
        # The pin goes where it was sent, or else where its copy was, but never under another heading.
        if to_place[original] and line.section == original.section and (line == original or absent[original]):
            to_place[original] -= 1
            lines.append(original.text)
    text = "\n".join(lines)
    for pin in +to_place:
        text = with_line_back(text, current, pin.text)
        notes.append(f"A person pinned {quoted(statement(pin.text))}, so it stays.")
    return text, list(dict.fromkeys(notes))


def _placed(lines: list[str]) -> list[_PlacedLine]:
    shape = outline(lines)
    return [_PlacedLine(shape.section_at(index).title, line) for index, line in enumerate(lines)]


def _original_of(
    line: _PlacedLine, pins: list[_PlacedLine], replaced: set[_PlacedLine]
) -> _PlacedLine | None:
    """The pin that a line is a copy of, unless it is rather an edit of some other line."""
    if line in pins:
        return line
    pin = max(pins, key=lambda pin: _likeness(line, pin), default=None)
    if pin is None or (likeness := _likeness(line, pin)) < _ALTERED_COPY:
        return None
    return None if any(_likeness(line, other) > likeness for other in replaced) else pin


def _likeness(line: _PlacedLine, other: _PlacedLine) -> float:
    if line.text == other.text:
        return 100
    ratio = fuzz.ratio(gist(line.text)[:1000], gist(other.text)[:1000]) if gist(line.text) else 0
    pair, other_pair = key_and_value(line.text), key_and_value(other.text)
    if pair and other_pair:  # under another heading, the same key is another fact
        return max(ratio, _ALTERED_COPY) if (line.section, pair[0]) == (other.section, other_pair[0]) else 0
    return ratio
