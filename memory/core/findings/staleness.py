"""Lines that time has overtaken."""

import re

from memory.core.findings.kinds import Finding, FindingKind
from memory.core.markdown import expiry
from memory.core.markdown.outline import outline
from memory.core.text import split_lines

_DAYS = "monday|tuesday|wednesday|thursday|friday|saturday|sunday"
_RELATIVE = re.compile(
    rf"\b(?:today|tonight|tomorrow|yesterday"
    rf"|(?<!\bthe )(?:next|last|this) (?:week|weekend|month|quarter|year|morning|evening|night|{_DAYS})"
    rf"|(?:\d+|an?|two|three|few) (?:day|week|month)s? ago)\b",
    re.IGNORECASE,
)


def expired_lines(text: str) -> list[Finding]:
    lines = split_lines(text)
    return [
        Finding.about(FindingKind.STALE, index + 1, lines[index], f"This line expired after {day}.")
        for index, day in expiry.expired(text).items()
    ]


def with_relative_dates(text: str) -> list[int]:
    """The numbers of the lines that say "tomorrow" or the like, and have no last day."""
    shape = outline(text)
    return [
        index + 1
        for index, line in enumerate(shape.lines)
        if _RELATIVE.search(line) and not shape.in_code(index) and not expiry.last_day(line)
    ]
