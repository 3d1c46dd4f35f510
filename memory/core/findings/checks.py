"""Running the checks over a text."""

from collections.abc import Container, Iterator
from functools import lru_cache
from typing import NamedTuple

from memory.core.caches import by_text, holds_text
from memory.core.findings import (
    conflicts,
    dead_references,
    duplicates,
    injection,
    personal_data,
    secrets,
    staleness,
)
from memory.core.findings.changes import Rulings, in_change
from memory.core.findings.kinds import Finding, FindingKind
from memory.core.markdown import expiry
from memory.core.markdown.blocks import PROSE
from memory.core.markdown.equivalence import (
    are_separate_remarks,
    gist,
    key_and_value,
    single_value,
    statement,
)
from memory.core.markdown.layout import Layout
from memory.core.markdown.lines import COMMENT, is_fact
from memory.core.markdown.normalize import contradicts
from memory.core.markdown.outline import Outline, outline
from memory.core.markdown.pin_marker import PIN, is_pinned
from memory.core.markdown.template import missing_sections
from memory.core.prompt.assembly import ACTIVE_HEADING
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import HEADING, Cut, uncut
from memory.core.prompt.parts import READ_ONLY, is_label
from memory.core.runtimes.base import Reach
from memory.core.runtimes.cut_modes import View
from memory.core.store.dead_paths import DeadPaths
from memory.core.store.snapshot import Snapshot
from memory.core.text import PURGED, split_lines

_LONGEST_CACHED_LINE = 1_000
_MOST_PINS_COMPARED = 20  # under one parent
_SECRET = "This looks like {}. Remove it here, and replace it wherever it is used."


class _LineCheck(NamedTuple):
    gist: str
    pair: tuple[str, str] | None  # its key and value
    dangers: tuple[tuple[FindingKind, str, str], ...]  # kind, subject, message


def in_text(snapshot: Snapshot, text: str, dead: DeadPaths | None = None) -> list[Finding]:
    """The findings that `text` would have as this agent's memory, in line order.

    `dead` is by default what the last check of the agent's references found.
    """
    dead = snapshot.dead_paths if dead is None else dead
    cut = snapshot.cut(text)
    faults = list(snapshot.delivery.faults(text, cut))
    reported = {fault.subject for fault in faults}
    found = [
        *_in_text(text, snapshot.config.template or "", cut, snapshot.counter, snapshot.layout),
        *_missing_sections(text, snapshot),
        *staleness.expired_lines(text),
        *staleness.unreadable_markers(text),
        *dead_references.findings(snapshot.location.memory, text, dead, reported),
        *(Finding.about(FindingKind.RUNTIME, fault.line, fault.subject, fault.message) for fault in faults),
    ]
    if snapshot.view is not View.STANDARD and PIN in text:
        message = (
            f"This line is pinned, but {snapshot.runtime.title} ignores pins and leaves it out of the prompt."
        )
        for number, line in undelivered_pins(snapshot, text, cut):
            found.append(Finding.about(FindingKind.RUNTIME, number, statement(line), message))
    return sorted(found, key=lambda finding: finding.line or 0)


@by_text
def _in_text(text: str, own_template: str, cut: Cut, counter: TokenCounter, layout: Layout) -> list[Finding]:
    found = in_wording(text, counter, layout, own_template, cut.ignored_lines)
    if cut.truncated:
        message = f"The memory is over its limit, so the prompt leaves out {cut.dropped_label}."
        if cut.split:
            message = (
                f"The memory is over its limit, so the prompt leaves out {cut.dropped_label} unless recalled."
            )
        found.append(Finding.about(FindingKind.OVER_BUDGET, cut.dropped_lines[0], "", message))
    return found


def in_wording(
    text: str, counter: TokenCounter, layout: Layout, own_template: str = "", ignored: Container[int] = ()
) -> list[Finding]:
    """The findings about what `text` says, whatever its limit. `ignored` lines never reach the model."""
    shape = outline(text)
    checked = [(_check_cached if len(line) < _LONGEST_CACHED_LINE else _check)(line) for line in shape.lines]
    facts = outline(layout.outlined(text))
    disagreements = [
        *_keys_with_two_values(facts, shape.lines, checked),
        *(_contradicted_pins(facts, shape.lines) if PIN in text else ()),
    ]
    reported = {frozenset((finding.line, finding.other_line)) for finding in disagreements}
    return [
        *(
            Finding.about(kind, number, subject, message)
            for number, check in enumerate(checked, 1)
            for kind, subject, message in check.dangers
        ),
        *(
            Finding.about(FindingKind.SECRET, index + 1, secret, _SECRET.format("a credential"))
            for index, secret in secrets.below_labels(shape).items()
        ),
        *(each for each in _orders_in_comments(text, own_template) if each.line not in ignored),
        *_prompt_headings(shape),
        *duplicates.in_outline(facts, [check.gist for check in checked], counter),
        *disagreements,
        *(each for each in conflicts.in_text(text, layout) if {each.line, each.other_line} not in reported),
    ]


def brought_by(snapshot: Snapshot, before: str, after: str, rulings: Rulings | None = None) -> list[Finding]:
    """The findings that a write through one of our doors would add."""
    new = in_text(snapshot, after)
    if [finding.kind for finding in new] == [FindingKind.OVER_BUDGET] and _is_surely_over(snapshot, before):
        new = []
    known = {finding.key for finding in in_text(snapshot, before)} if new else set()
    new = [finding for finding in new if finding.key not in known]
    return [*in_change(before, after, rulings or Rulings()), *new]


def _is_surely_over(snapshot: Snapshot, text: str) -> bool:
    """Whether `text` is over its limit. This is much quicker than a cut, and enough for most writes."""
    if snapshot.view is not View.STANDARD or snapshot.is_divided or expiry.left_out(text):
        return False
    whole = uncut(text, snapshot.budget_of_limit(View.STANDARD), snapshot.counter, HEADING)
    return whole.tokens > whole.limit


def undelivered_pins(snapshot: Snapshot, text: str, cut: Cut) -> list[tuple[int, str]]:
    """The pinned lines that would be in the prompt if they stood elsewhere, with their numbers."""
    on_demand = snapshot.delivery.reach is Reach.ON_DEMAND and snapshot.runtime.loads_main
    dropped = set(cut.dropped_lines)
    numbered = enumerate(split_lines(text), 1)
    return [
        (number, line) for number, line in numbered if (on_demand or number in dropped) and is_pinned(line)
    ]


def _check(line: str) -> _LineCheck:
    dangers = []
    if secret := secrets.secret_in(line):
        dangers.append((FindingKind.SECRET, secret[1], _SECRET.format(secret[0])))
    if personal := personal_data.number_in(line):
        advice = f"This looks like {personal[0]}. Remove it, unless the agent must keep it."
        dangers.append((FindingKind.PERSONAL_DATA, personal[1], advice))
    if message := injection.injection_in(line):
        dangers.append((FindingKind.INJECTION, statement(line), message))
    if character := injection.invisible_in(line):
        message = f"This line has an invisible or direction-changing character ({character})."
        dangers.append((FindingKind.HIDDEN_TEXT, statement(line), message))
    # Two lines that a purge changed may have said different things.
    fact = is_fact(line) and not line.lstrip().startswith("|") and PURGED not in line
    return _LineCheck(gist(line) if fact else "", key_and_value(line) if fact else None, tuple(dangers))


_check_cached = holds_text(lru_cache(maxsize=20_000)(_check))  # a save or a keystroke changes few lines


def _orders_in_comments(text: str, template: str) -> Iterator[Finding]:
    number = 1
    at = 0
    for comment in COMMENT.finditer(text):
        number, at = number + text.count("\n", at, comment.start()), comment.start()
        if injection.gives_orders(comment[1]) and comment[0] not in template:
            message = (
                "This comment gives instructions. Most markdown viewers hide it, but the model reads it."
            )
            yield Finding.about(FindingKind.HIDDEN_TEXT, number, comment[1], message)


def _keys_with_two_values(shape: Outline, lines: list[str], checked: list[_LineCheck]) -> Iterator[Finding]:
    """Only lines under one parent are compared."""
    values: dict[tuple[object, str], dict[str, int]] = {}  # for each key, the first line with each value
    paths = duplicates.section_paths(shape)
    for index, check in enumerate(checked):
        if check.pair and shape.kinds[index] in PROSE and index not in shape.children:
            key, value = check.pair
            parent = paths.get(shape.parents[index], shape.parents[index])
            values.setdefault((parent, key), {}).setdefault(value, index)
    for lines_by_value in values.values():
        if len(lines_by_value) == 2:  # with more, the key is a label, such as "Gotcha:"
            (value, other), (_, index) = lines_by_value.items()
            earlier, later = lines[other], lines[index]
            if single_value(earlier) and single_value(later) and not are_separate_remarks(earlier, later):
                message = f"Possible conflict: line {other + 1} gives the same key another value."
                subject = f"{value} {checked[index].gist}"
                yield Finding.about(FindingKind.CONFLICT, index + 1, subject, message, other + 1)


def _contradicted_pins(shape: Outline, lines: list[str]) -> Iterator[Finding]:
    for siblings in shape.children.values():
        pinned = [index for index in siblings if is_pinned(lines[index])][:_MOST_PINS_COMPARED]
        for index in siblings if pinned else ():
            line = lines[index]
            if is_fact(line) and not is_pinned(line):
                pin = next((pin for pin in pinned if contradicts(line, lines[pin])), None)
                if pin is not None:
                    message = f"This may contradict line {pin + 1}, which a person pinned."
                    yield Finding.about(FindingKind.CONTRADICTS_PIN, index + 1, gist(line), message, pin + 1)


def _prompt_headings(shape: Outline) -> Iterator[Finding]:
    for section in shape.sections:
        if section.level in (1, 2) and gist(section.title) == gist(ACTIVE_HEADING.lstrip("#")):
            message = (
                "The model could mistake this heading for the buffer's section of the prompt. Rename it."
            )
            yield Finding.about(FindingKind.INJECTION, section.start + 1, section.title, message)
        elif section.level and is_label(line := shape.lines[section.start]) and READ_ONLY in line:
            message = "The model could mistake this heading for the label of a read-only memory. Rename it."
            yield Finding.about(FindingKind.INJECTION, section.start + 1, section.title, message)


def _missing_sections(text: str, snapshot: Snapshot) -> Iterator[Finding]:
    if not (missing := missing_sections(text, snapshot.template)):
        return
    below_the_title = [section for section in outline(snapshot.template).sections if section.level > 1]
    if snapshot.config.template is None and set(missing).issuperset(below_the_title):
        return  # the memory does not follow the default template at all
    for section in missing:
        message = f"The template's section “{section.title}” is missing."
        yield Finding.about(FindingKind.MISSING_SECTION, None, section.title, message)
