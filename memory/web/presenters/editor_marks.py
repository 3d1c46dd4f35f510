"""The editor's marks: left-out lines, standing lines, findings and ages. See static/js/sheet.js."""

import json
from collections.abc import Iterable
from datetime import datetime

from django.utils import timezone

from memory.core.findings.kinds import Finding
from memory.core.prompt.cut import Cut, runs_of
from memory.services.sessions import recall_preview
from memory.services.sessions.recall_log import LineAge

_UNITS = (("y", 365 * 86_400), ("d", 86_400), ("h", 3_600), ("m", 60))


def as_json(cut: Cut, findings: Iterable[Finding], ages: Iterable[LineAge] | None) -> str:
    marks = {
        "ranges": cut.dropped_ranges,
        "fragment": cut.fragment,
        "lastFragment": cut.last_fragment,
        "ignored": runs_of(cut.ignored_lines),
        "count": len(cut.dropped_lines),
        "recalls": cut.split is not None,
        "standing": cut.split.standing_lines if cut.split else (),
        "reasons": list(recall_preview.brought(cut).items()) if cut.choice else None,
        "findings": [
            {"line": each.line, "risky": each.risky, "text": each.message} for each in findings if each.line
        ],
        "ages": None if ages is None else {age.number: _label(age) for age in ages},
    }
    return json.dumps(marks)


def _label(age: LineAge) -> str:
    """A line's age and last delivery, short enough for the margin."""
    written = _since(age.written_at) if age.written_at else "new"
    delivered = _since(age.delivered_at) if age.delivered_at else "–"
    return f"{written} / {delivered}"


def _since(moment: datetime) -> str:
    seconds = int((timezone.now() - moment).total_seconds())
    return next((f"{seconds // length}{unit}" for unit, length in _UNITS if seconds >= length), "now")
