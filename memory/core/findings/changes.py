"""Findings about the difference between two texts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from memory.core.findings.kinds import Finding, FindingKind
from memory.core.markdown.lines import is_fact
from memory.core.markdown.meaning import meaning, meanings
from memory.core.markdown.outline import outline
from memory.core.merge.matching import match
from memory.core.merge.pins import pinned_facts
from memory.core.messages import plural
from memory.core.text import split_lines, version_of

_FEWEST_LOST = 3


@dataclass(frozen=True)
class Rulings:
    """A reviewer's reason for each decision about a line, by the line's `meaning`."""

    unwanted: Mapping[str, str] = field(default_factory=dict)
    wanted: Mapping[str, str] = field(default_factory=dict)  # its removal was turned down


def in_change(before: str, after: str, rulings: Rulings) -> list[Finding]:
    return [
        *mass_deletion(before, after),
        *_returned(before, after, rulings.unwanted),
        *_removed_again(before, after, rulings.wanted),
    ]


def mass_deletion(before: str, after: str) -> list[Finding]:
    before_lines, after_lines = split_lines(before), split_lines(after)
    absent = len(set(before_lines).difference(after_lines))
    if max(absent, len(before_lines) - len(after_lines)) < _FEWEST_LOST:
        return []  # most writes end here, with no need to match lines
    old = outline(before)
    pairs = match(old, outline(after)).pairs
    lost = [old.fact_keys[index] for index in old.written if index not in pairs and is_fact(old.lines[index])]
    facts = sum(map(is_fact, old.lines))
    if len(lost) < _FEWEST_LOST or (len(lost) < 10 and 2 * len(lost) < facts):
        return []
    message = f"This removes {len(lost):,} of {plural(facts, 'line')}."
    return [Finding.about(FindingKind.MASS_DELETION, None, " ".join(lost), message)]


def changed_pins(before: str, after: str) -> list[Finding]:
    if pinned_facts(before) == pinned_facts(after):
        return []
    message = "A pin was added, changed or removed, or a heading above one was."
    return [Finding.about(FindingKind.PIN_CHANGED, None, version_of(after), message)]


def lost_pins(before: str, after: str) -> list[Finding]:
    """Like `changed_pins`, for someone who may add pins."""
    return [] if pinned_facts(before) <= pinned_facts(after) else changed_pins(before, after)


def persons_lines_removed(fact_keys: list[str]) -> Finding:
    message = (
        f"This removes, rewords or moves {plural(len(fact_keys), 'line')} that a person wrote or put back."
    )
    return Finding.about(FindingKind.PERSONS_LINE_REMOVED, None, " ".join(fact_keys), message)


def rejection_message(reason: str) -> str:
    return f"A reviewer rejected this line before{_because(reason)}"


def _returned(before: str, after: str, unwanted: Mapping[str, str]) -> Iterator[Finding]:
    if not unwanted:
        return
    had = _meanings_in(before)
    for number, line in enumerate(split_lines(after), 1):
        if said := min((each for each in meanings(line) - had if each in unwanted), default=""):
            yield Finding.about(FindingKind.REJECTED_BEFORE, number, said, rejection_message(unwanted[said]))


def _removed_again(before: str, after: str, wanted: Mapping[str, str]) -> Iterator[Finding]:
    if not wanted:
        return
    if gone := sorted(wanted.keys() & set(map(meaning, split_lines(before))) - _meanings_in(after)):
        message = f"This removes {plural(len(gone), 'line')} that a reviewer chose to keep"
        yield Finding.about(
            FindingKind.REJECTED_BEFORE, None, f"keep {gone}", message + _because(wanted[gone[0]])
        )


def _meanings_in(text: str) -> set[str]:
    return {said for line in split_lines(text) for said in meanings(line)}


def _because(reason: str) -> str:
    return f": {reason}" if reason else "."
