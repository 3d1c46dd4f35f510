"""A pin is a person's decision, kept in the file itself. No tool write can undo it."""

from rapidfuzz import fuzz

from memory.core.align import has_words
from memory.core.cut import PIN, is_pinned
from memory.core.errors import InvalidInput
from memory.core.merge import with_line_back
from memory.core.text import quoted, split_lines
from memory.core.wording import gist, key_and_value, statement, unpinned

_ALTERED_COPY = 85  # percent alike


def pinned(text: str) -> set[str]:
    return set(filter(is_pinned, split_lines(text))) if PIN in text else set()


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
    old_lines = split_lines(current)
    old, pins = set(old_lines), list(dict.fromkeys(filter(is_pinned, old_lines)))
    missing = set(pins).difference(split_lines(proposed))
    lines, notes = [], []
    for line in proposed.split("\n"):
        original = None if line in old else next((pin for pin in pins if _is_copy(line, pin)), None)
        if original is None:
            if is_pinned(line) and line not in old:
                notes.append("Only a person can pin a line, so it was saved without the pin.")
            lines.append(line if line in old else unpinned(line))
            continue
        if statement(line) != statement(original):
            notes.append(
                f"A person pinned {quoted(statement(original))}, so your altered copy was not stored."
            )
        if original in missing:
            missing.remove(original)
            lines.append(original)
    text = "\n".join(lines)
    for pin in filter(missing.__contains__, pins):
        text = with_line_back(text, current, pin)
        notes.append(f"A person pinned {quoted(statement(pin))}, so it stays.")
    return text, list(dict.fromkeys(notes))


def _is_copy(line: str, pin: str) -> bool:
    pair, pinned_pair = key_and_value(line), key_and_value(pin)
    if pair and pinned_pair:
        return pair[0] == pinned_pair[0]
    return has_words(line) and fuzz.ratio(gist(line)[:1000], gist(pin)[:1000]) >= _ALTERED_COPY
