"""Findings about the difference between two texts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from memory.core.findings.kinds import Finding, FindingKind
from memory.core.findings.secrets import masked
from memory.core.markdown.lines import is_fact
from memory.core.markdown.normalize import meaning, meanings
from memory.core.markdown.outline import ROOT, outline
from memory.core.merge.line_match import match
from memory.core.merge.pins import pinned_facts
from memory.core.messages import plural
from memory.core.text import split_lines, version_of

_FEWEST_LOST = 3


@dataclass(frozen=True)
class Rulings:
    """A reviewer's reason for each decision about a line, by the line's `meaning`."""

    unwanted: Mapping[str, str] = field(default_factory=dict)
    wanted: Mapping[str, str] = field(default_factory=dict)  # lines whose removal was rejected


def in_change(before: str, after: str, rulings: Rulings) -> list[Finding]:
    found = mass_deletion(before, after)
    if unwanted := rulings.unwanted:
        had = _meanings_in(before)
        for number, line in enumerate(split_lines(after), 1):
            if said := min((each for each in meanings(line) - had if each in unwanted), default=""):
                message = rejection_message(unwanted[said])
                found.append(Finding.about(FindingKind.REJECTED_BEFORE, number, said, message))
    if wanted := rulings.wanted:
        missing = set(map(meaning, split_lines(before))) - _meanings_in(after)
        if gone := sorted(wanted.keys() & missing):
            reason = _because(wanted[gone[0]])
            message = f"This removes {plural(len(gone), 'line')} that a reviewer chose to keep{reason}"
            found.append(Finding.about(FindingKind.REJECTED_BEFORE, None, f"keep {gone}", message))
    return found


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
    if pinned_facts(before) == pinned_facts(after) and not _parted_from_a_pin(before, after):
        return []
    message = "This adds, changes or removes a pin, or a heading above a pin."
    return [Finding.about(FindingKind.PIN_CHANGED, None, version_of(after), message)]


def lost_pins(before: str, after: str) -> list[Finding]:
    """Like `changed_pins`, for someone who may add pins."""
    is_intact = pinned_facts(before) <= pinned_facts(after) and not _parted_from_a_pin(before, after)
    return [] if is_intact else changed_pins(before, after)


def lost_facts(before: str, after: str) -> set[str]:
    """The keys of the facts that a change loses. A line that moves under another parent counts as lost."""
    old, new = outline(before), outline(after)
    matching = match(old, new)
    pairs = matching.pairs
    kept_parents = {old.parents[index] for index in pairs if is_fact(old.lines[index])}
    lost = [index for index in matching.lost if is_fact(old.lines[index]) or index in kept_parents]
    for index, place in pairs.items():
        parent = old.parents[index]
        left_its_parent = parent != ROOT and pairs.get(parent) != new.parents[place]
        if left_its_parent and is_fact(old.lines[index]) and pairs.get(parent) not in new.ancestors(place):
            lost.append(index)
    return {old.fact_keys[index] for index in lost}.difference(new.fact_keys.values()) if lost else set()


def persons_lines_removed(fact_keys: Iterable[str]) -> list[Finding]:
    keys = sorted(fact_keys)
    message = f"This removes, rewords or moves {plural(len(keys), 'line')} that a person wrote or put back."
    return [Finding.about(FindingKind.PERSONS_LINE_REMOVED, None, " ".join(keys), message)] if keys else []


def rejection_message(reason: str) -> str:
    return f"A reviewer rejected this line before{_because(reason)}"


def _parted_from_a_pin(before: str, after: str) -> bool:
    """Whether all the other facts under a pin's parent have moved to a new parent.

    This happens when a tool renames the parent, since the pin stays under the old name.
    """
    if not (pinned := pinned_facts(before)):
        return False
    old, new = outline(before), outline(after)
    had, has = set(old.fact_keys.values()), set(new.fact_keys.values())
    arrived = {new.wordings[index] for index, key in new.fact_keys.items() if key not in had}
    parents = {each for index, key in old.fact_keys.items() if key in pinned for each in old.ancestors(index)}
    for parent in parents:
        below = (index for index in range(parent + 1, old.end_of(parent)) if index in old.fact_keys)
        others = [index for index in below if index not in parents and old.fact_keys[index] not in pinned]
        if others and all(
            old.fact_keys[each] not in has and old.wordings[each] in arrived for each in others
        ):
            return True
    return False


def _meanings_in(text: str) -> set[str]:
    return {said for line in split_lines(text) for said in meanings(line)}


def _because(reason: str) -> str:
    return f". Their reason: {masked(reason)}" if reason else "."
