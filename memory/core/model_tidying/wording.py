"""Checks that a line which a model wrote says nothing that its source lines lack.

Names cannot be told from other words in every language, so the rule covers all words. Each must be in the
source lines, or be a joining word such as "and".
"""

import re
from collections.abc import Iterable
from datetime import date, timedelta

from memory.core.findings import staleness

_JOINING = {"a", "an", "the", "and", "also", "is", "are", "was", "has", "have"}
_JOINING |= {"as", "at", "by", "for", "from", "in", "of", "on", "to", "with"}
_SPACE = re.compile(r"[\s、。，；：！？]+")
_OPENING = "([\"'“‘*`"
_CLOSING = ".,;:!?)]\"'”’*`"
_DAYS_LATER = {"yesterday": -1, "last night": -1, "tomorrow": 1}
_DAYS_LATER |= dict.fromkeys(("today", "tonight", "this morning", "this evening", "this night"), 0)
_STEPS = {"last": -1, "this": 0, "next": 1}
_COUNTS = {"a": 1, "an": 1, "two": 2, "three": 3}


def is_made_of(text: str, sources: Iterable[str]) -> bool:
    """Whether every word of `text` is in the sources or is a joining word.

    Numbers and addresses must match exactly. Only the first word may gain a capital letter.
    """
    known = {word for source in sources for word in _words(source)}
    known |= {word.lower() for word in known if word.isalpha()} | _JOINING
    words = _words(text)
    if words and words[0].isalpha() and words[0].istitle() and words[0].lower() in known:
        words[0] = words[0].lower()
    return bool(words) and known.issuperset(words)


def repeats(text: str, source: str) -> bool:
    """Whether `text` has half of a line's words, and each of its numbers, addresses and capitalised names."""
    kept = {word.lower() for word in _words(text)}
    words = _words(source)
    significant = {word.lower() for word in words} - _JOINING
    details = {word.lower() for word in words if not word.isalpha() and any(map(str.isalnum, word))}
    details |= {word.lower() for word in words[1:] if word != word.lower()} - _JOINING
    return details <= kept and 2 * len(significant & kept) >= len(significant)


def written_out(text: str, written_on: date) -> dict[str, str]:
    """The absolute date for each relative date in a line. Unclear ones such as "next Friday" are skipped."""
    found = {}
    for match in staleness.RELATIVE_DATE.finditer(text):
        is_a_part = text[: match.start()].lower().endswith(("after ", "before ", "from ", "half "))
        if not is_a_part and (meaning := _meaning(match[0].lower(), written_on)):
            found[match[0]] = meaning
    return found


def _meaning(phrase: str, day: date) -> str:
    if phrase in _DAYS_LATER:
        return str(day + timedelta(days=_DAYS_LATER[phrase]))
    match phrase.split():
        case [count, "day" | "days", "ago"] if count in _COUNTS:
            return str(day - timedelta(days=_COUNTS[count]))
        case [count, "day" | "days", "ago"] if count.isdecimal() and len(count) < 4:
            return str(day - timedelta(days=int(count)))
        case [step, "week"] if step in _STEPS:
            return f"the week of {day + timedelta(weeks=_STEPS[step], days=-day.weekday())}"
        case [step, "month"] if step in _STEPS:
            year, month = divmod(day.year * 12 + day.month - 1 + _STEPS[step], 12)
            return f"{year}-{month + 1:02}"
        case [step, "year"] if step in _STEPS:
            return str(day.year + _STEPS[step])
    return ""


def _words(text: str) -> list[str]:
    return [word.lstrip(_OPENING).rstrip(_CLOSING) or word for word in _SPACE.split(text) if word]
