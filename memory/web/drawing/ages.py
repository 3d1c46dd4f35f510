"""A line's age and last delivery, short enough for the editor's margin."""

from datetime import datetime

from django.utils import timezone

from memory.services.sessions.recalling import LineAge

_UNITS = (("y", 365 * 86_400), ("d", 86_400), ("h", 3_600), ("m", 60))


def label(age: LineAge) -> str:
    written = _since(age.written_at) if age.written_at else "new"
    delivered = _since(age.delivered_at) if age.delivered_at else "–"
    return f"{written} / {delivered}"


def _since(moment: datetime) -> str:
    seconds = int((timezone.now() - moment).total_seconds())
    return next((f"{seconds // length}{unit}" for unit, length in _UNITS if seconds >= length), "now")
