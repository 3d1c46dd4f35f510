"""The elements that the markdown parser finds in a text, with their lines."""

from collections.abc import Iterator
from typing import Any

import pyromark


def elements(text: str) -> Iterator[tuple[Any, int, int]]:
    """The tag of each element, such as a link or a list, with the numbers of its first and last line."""
    data = text.encode()
    events: Any = pyromark.events_with_range(text)
    number = 1
    at = 0
    for event, span in events:
        if isinstance(event, dict) and "Start" in event:
            number += data.count(b"\n", at, span["start"])
            at = max(at, span["start"])
            yield event["Start"], number, number + data.count(b"\n", span["start"], span["end"] - 1)
