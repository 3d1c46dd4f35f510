"""Finds lines that are out of date, or soon will be."""

import re

from memory.core.findings.kinds import Finding, FindingKind
from memory.core.markdown import expiry
from memory.core.markdown.outline import outline
from memory.core.text import split_lines

_MEANT_AS_MARKER = re.compile(r"<!--\s{0,9}until\b", re.IGNORECASE)
_DAYS = "monday|tuesday|wednesday|thursday|friday|saturday|sunday"
RELATIVE_DATE = re.compile(
    rf"\b(?:today|tonight|tomorrow|yesterday"
    rf"|(?<!\bthe )(?:next|last|this) (?:week|weekend|month|quarter|year|morning|evening|night|{_DAYS})"
    rf"|(?:\d+|an?|two|three|few) (?:day|week|month)s? ago)\b",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'`[^`]*`|"[^"]*"|“[^“”]*”')  # an example, or someone's words
# In a line about how things stand, such as "Linux-only today", the word means "for now".
_HOW_THINGS_STAND = re.compile(
    r"\b(?:only|yet|supports|(?:un)?supported|uses|requires|lacks|exists|there (?:is|are) no)\b",
    re.IGNORECASE,
)


def expired_lines(text: str) -> list[Finding]:
    lines = split_lines(text)
    return [
        Finding.about(FindingKind.STALE, index + 1, lines[index], f"This line expired after {day}.")
        for index, day in expiry.expired(text).items()
    ]


def unreadable_markers(text: str) -> list[Finding]:
    if not _MEANT_AS_MARKER.search(text):
        return []
    shape = outline(text)
    message = (
        "The date on this line cannot be read, so the line will never expire. Write it like <!-- until "
        "2027-01-31 -->."
    )
    return [
        Finding.about(FindingKind.STALE, index + 1, line, message)
        for index, line in enumerate(shape.lines)
        if _MEANT_AS_MARKER.search(line) and not expiry.last_day(line) and not shape.in_code(index)
    ]


def with_relative_dates(text: str) -> list[int]:
    """The numbers of the lines that say "tomorrow" or the like, and have no last day."""
    if not RELATIVE_DATE.search(text):
        return []
    shape = outline(text)
    return [
        index + 1
        for index, line in enumerate(shape.lines)
        if _has_relative_date(line) and not shape.in_code(index) and not expiry.last_day(line)
    ]


def _has_relative_date(line: str) -> bool:
    found = {date.lower() for date in RELATIVE_DATE.findall(_QUOTED.sub("", line))}
    return bool(found) and not (found == {"today"} and _HOW_THINGS_STAND.search(line))
