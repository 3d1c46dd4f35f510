"""Parses a model's answer, and accepts only the operations that pass our checks.

We write each operation's reason ourselves, since a model's own could mislead the person who approves it.
"""

import json
import re

from memory.core.findings import staleness
from memory.core.merge.operations import Operation, OperationKind
from memory.core.model_tidying import wording
from memory.core.model_tidying.questions import SentLine

_START = re.compile(r'\{\s*"operations"\s*:')


def operations_in(answer: str) -> list[object] | None:
    """The answer's list of operations, or None. Models often surround the JSON with prose or fences."""
    starts = [match.start() for match in _START.finditer(answer)]
    if not starts:
        return None
    try:
        found, _ = json.JSONDecoder().raw_decode(answer, starts[-1])
    except (ValueError, RecursionError):
        return None
    return found["operations"] if isinstance(found["operations"], list) else None


def checked(given: object, part: list[SentLine], first_heading: int | None) -> Operation | None:
    """Validate one operation. None if it names a masked line or one outside `part`, or invents anything."""
    if not isinstance(given, dict) or not isinstance(given.get("lines"), list):
        return None
    known = {line.number: line for line in part if not line.has_secret}
    numbers = tuple(given["lines"])
    if not numbers or not all(type(number) is int and number in known for number in numbers):
        return None
    lines = [known[number] for number in numbers]

    match given:
        case {"op": "move"} if all(line.may_move for line in lines):
            reason = (
                "The model suggests that this always matters, so it belongs in the first section, which "
                "every prompt has."
            )
            return Operation(OperationKind.MOVE, numbers, reason, under=first_heading)
        case {"op": "retire", "newer": int(newer)} if type(newer) is int and newer in known:
            day = known[newer].written_on
            if day and any(line.written_on and line.written_on > day for line in lines):
                return None
            reason = "The model suggests that another line makes this one out of date."
            return Operation(OperationKind.RETIRE, numbers, reason, relies_on=(newer,))
        case {"op": "merge" | "replace" as kind, "text": str(text)}:
            return _rewording(OperationKind(kind), lines, text.strip().removeprefix("- "))
    return None


def _rewording(kind: OperationKind, lines: list[SentLine], text: str) -> Operation | None:
    dates = [day for line in lines for day in line.dates.values()]
    # A new line counts as written today, so a "tomorrow" in it would come to mean another day.
    if staleness.RELATIVE_DATE.search(text) or not text.isprintable():
        return None
    if not wording.is_made_of(text, [*(line.text for line in lines), *dates]):
        return None
    is_outdated = len(lines) > 1 and kind is OperationKind.REPLACE
    undated = (staleness.RELATIVE_DATE.sub("", line.text) for line in lines)
    if not is_outdated and not all(wording.repeats(text, source) for source in undated):
        return None
    if is_outdated:
        reason = "The model suggests that one of these lines makes another out of date."
    elif len(lines) > 1:
        reason = "The model suggests that these lines repeat each other."
    elif dates and all(day in text for day in dates):
        kind = OperationKind.REPLACE
        reason = f"The model wrote out a relative date, counting from {lines[0].written_on}."
    else:
        return None
    return Operation(kind, tuple(line.number for line in lines), reason, text)
