"""The `<!-- until DATE -->` marker, which leaves a line out of our prompt after that date."""

import re
from datetime import date, datetime

from memory.core.markdown.outline import outline
from memory.core.markdown.pin_marker import unpinned

OPENING = "<!-- until "

_MARKER = re.compile(rf"{OPENING}(\d{{4}}-\d\d-\d\d) -->\s*$")


def today() -> date:
    return datetime.now().astimezone().date()


def last_day(line: str) -> date | None:
    marker = _MARKER.search(unpinned(line)) if OPENING in line else None
    try:
        return date.fromisoformat(marker[1]) if marker else None
    except ValueError:
        return None


def expired(text: str) -> dict[int, date]:
    """The last day of each expired line, by its index. A marker inside a code block does not count."""
    if OPENING not in text:
        return {}
    shape = outline(text)
    now = today()
    days = {index: last_day(line) for index, line in enumerate(shape.lines)}
    return {index: day for index, day in days.items() if day and day < now and not shape.in_code(index)}


def left_out(text: str) -> set[int]:
    """The expired lines and their descendants, which would otherwise appear under another parent."""
    return {index for first in expired(text) for index in range(first, outline(text).end_of(first))}
