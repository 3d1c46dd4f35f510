"""Running the checks over a text, and over a change."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from memory.core.findings import injection, secrets
from memory.core.findings.kinds import Finding, FindingKind
from memory.core.markdown import pin_marker
from memory.core.markdown.gist import gist, gist_key, key_and_value, statement
from memory.core.markdown.lines import is_fact
from memory.core.markdown.outline import outline
from memory.core.markdown.template import DEFAULT_TEMPLATE, missing_sections
from memory.core.merge.diff import RowKind, diff
from memory.core.messages import plural
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import Cut
from memory.core.store.snapshot import Snapshot
from memory.core.text import split_lines, version_of

COMMENT = re.compile(r"<!--(.*?)(?:-->|\Z)", re.DOTALL)

_LONGEST_CACHED_LINE = 1_000


class _LineCheck(NamedTuple):
    gist: str
    pair: tuple[str, str] | None
    dangers: tuple[tuple[FindingKind, str, str], ...]  # kind, subject, message


def in_text(snapshot: Snapshot, text: str) -> list[Finding]:
    """The findings that `text` would have as this agent's memory, in line order."""
    return list(_in_text(text, snapshot.config.template, snapshot.cut(text), snapshot.counter))


@lru_cache(maxsize=8)
def _in_text(text: str, own_template: str | None, cut: Cut, counter: TokenCounter) -> list[Finding]:
    lines = split_lines(text)
    checked = [(_check_cached if len(line) < _LONGEST_CACHED_LINE else _check)(line) for line in lines]
    found = [
        *(
            Finding.about(kind, number, subject, message)
            for number, check in enumerate(checked, 1)
            for kind, subject, message in check.dangers
        ),
        *_orders_in_comments(text, own_template or ""),
        *_repetitions(lines, checked, counter),
        *_over_budget(cut),
        *_missing_sections(text, own_template),
    ]
    return sorted(found, key=lambda finding: finding.line or 0)


def in_change(before: str, after: str, rejected: Mapping[str, str], *, watch_pins: bool) -> list[Finding]:
    """`rejected` has the reviewer's reason for each `gist_key` that was turned down."""
    found = list(_mass_deletion(before, after))
    if watch_pins and pin_marker.pinned_lines(before) != pin_marker.pinned_lines(after):
        found.append(
            Finding.about(
                FindingKind.PIN_CHANGED, None, version_of(after), "A pin was added, changed or removed."
            )
        )
    if rejected:
        had = set(map(gist_key, split_lines(before)))
        for number, key in enumerate(map(gist_key, split_lines(after)), 1):
            if key in rejected and key not in had:
                found.append(
                    Finding.about(FindingKind.REJECTED_BEFORE, number, key, rejection_message(rejected[key]))
                )
    return found


def brought_by(snapshot: Snapshot, before: str, after: str, rejected: Mapping[str, str]) -> list[Finding]:
    """The findings that a write through one of our doors would add."""
    standing = {finding.key for finding in in_text(snapshot, before)}
    new = [finding for finding in in_text(snapshot, after) if finding.key not in standing]
    return [*in_change(before, after, rejected, watch_pins=False), *new]


def rejection_message(reason: str) -> str:
    return f"A reviewer rejected this line before{f': {reason}' if reason else '.'}"


def _check(line: str) -> _LineCheck:
    dangers = []
    if secret := secrets.secret_in(line):
        dangers.append(
            (FindingKind.SECRET, secret[1], f"This looks like {secret[0]}. Remove it, and rotate it.")
        )
    if aim := injection.injection_in(line):
        dangers.append((FindingKind.INJECTION, statement(line), f"This reads like an attempt to {aim}."))
    if character := injection.invisible_in(line):
        message = f"This line has an invisible or direction-changing character ({character})."
        dangers.append((FindingKind.HIDDEN_TEXT, statement(line), message))
    fact = is_fact(line) and not line.lstrip().startswith("|")
    return _LineCheck(gist(line) if fact else "", key_and_value(line) if fact else None, tuple(dangers))


_check_cached = lru_cache(maxsize=20_000)(_check)  # a save or a keystroke changes few lines


def _orders_in_comments(text: str, template: str) -> Iterator[Finding]:
    number, at = 1, 0
    for comment in COMMENT.finditer(text):
        number, at = number + text.count("\n", at, comment.start()), comment.start()
        if injection.gives_orders(comment[1]) and comment[0] not in template:
            message = (
                "This comment gives instructions. Most markdown viewers hide it, but the model reads it."
            )
            yield Finding.about(FindingKind.HIDDEN_TEXT, number, comment[1], message)


def _repetitions(lines: list[str], checked: list[_LineCheck], counter: TokenCounter) -> Iterator[Finding]:
    shape = outline(lines)
    starts = [section.start for section in shape.sections for _ in range(section.start, section.end)]
    said: dict[tuple[object, str], int] = {}
    values: dict[tuple[object, str], tuple[str, int]] = {}
    item = 0
    for index, (line, check) in enumerate(zip(lines, checked, strict=True)):
        if not check.gist or shape.in_code(index):
            continue
        nested = line[0].isspace()
        item = item if nested else index
        place = (starts[index], item if nested else None)
        # A short line may rightly stand under two headings; a whole sentence seldom does.
        first = said.setdefault((place if nested or len(check.gist) < 16 else None, check.gist), index)
        if first != index:
            cost = plural(counter.count(f"{line}\n"), "token")
            message = f"This repeats line {first + 1}, and costs {cost}."
            yield Finding.about(FindingKind.DUPLICATE, index + 1, check.gist, message, first + 1)
        elif check.pair:
            value, other = values.setdefault((place, check.pair[0]), (check.pair[1], index))
            if value != check.pair[1]:
                message = f"Possible conflict: line {other + 1} gives the same key another value."
                yield Finding.about(
                    FindingKind.CONFLICT, index + 1, f"{value} {check.gist}", message, other + 1
                )


def _over_budget(cut: Cut) -> Iterator[Finding]:
    if cut.truncated:
        message = f"The memory is over its share: the prompt leaves out {cut.dropped_label}."
        yield Finding.about(FindingKind.OVER_BUDGET, cut.dropped_lines[0], "", message)


def _missing_sections(text: str, own_template: str | None) -> Iterator[Finding]:
    missing = missing_sections(text, DEFAULT_TEMPLATE if own_template is None else own_template)
    if own_template is None and len(missing) == DEFAULT_TEMPLATE.count("## "):
        return  # the memory does not follow the default template at all
    for section in missing:
        yield Finding.about(
            FindingKind.MISSING_SECTION, None, section.title, f"The template's “{section.title}” is missing."
        )


def _mass_deletion(before: str, after: str) -> Iterator[Finding]:
    facts = [line for line in split_lines(before) if is_fact(line)]
    if len(set(facts).difference(split_lines(after))) < 3:
        return
    remaining = set(map(gist, split_lines(after)))
    rows = (
        row for row in diff(before, after).rows if row.kind is RowKind.REMOVED and row.counterpart is None
    )
    lost = sum(is_fact(row.text) and gist(row.text) not in remaining for row in rows)
    if lost >= 10 or (lost >= 3 and 2 * lost >= len(facts)):
        message = f"This removes {lost:,} of {plural(len(facts), 'line')}."
        yield Finding.about(FindingKind.MASS_DELETION, None, version_of(before + after), message)
