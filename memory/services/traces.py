"""Everywhere that a text is stored, for a purge to show and then to rewrite."""

from collections.abc import Callable
from typing import Any

from django.db.models import Model

from memory import models
from memory.models import Text

# Every field that can hold text from a memory, a buffer, or a person writing about them.
HOLDERS: dict[type[Model], tuple[str, ...]] = {
    models.Activity: ("text",),
    models.AgentRecord: ("stored_findings",),
    models.Caller: ("seen",),
    models.Comment: ("text",),
    models.Flag: ("stored_finding",),
    models.Intent: ("content", "note"),
    models.Line: ("text", "section"),
    models.LiveBuffer: ("items", "evicted", "expired"),
    models.Proposal: ("base", "content", "note", "reason", "stored_findings"),
    models.Rejection: ("text", "reason"),
    models.Thread: ("line",),
    models.Version: ("note",),
}
_TEXT_KEYS = ("content", "tags", "message")  # within the JSON fields

Scrub = Callable[[str], str]


def in_history(scrub: Scrub) -> list[str]:
    """The keys of the texts that `scrub` would change."""
    texts = Text.objects.values_list("pk", "content").iterator(100)
    return [key for key, content in texts if scrub(content) != content]


def in_rows(model: type[Model], scrub: Scrub) -> list[int]:
    names = HOLDERS[model]
    rows = model._default_manager.values("pk", *names).iterator()
    return [row["pk"] for row in rows if any(scrubbed(row[name], scrub) != row[name] for name in names)]


def scrubbed(value: Any, scrub: Scrub) -> Any:
    if isinstance(value, list):
        return [scrubbed(each, scrub) for each in value]
    if isinstance(value, dict):
        return {key: scrubbed(each, scrub) if key in _TEXT_KEYS else each for key, each in value.items()}
    return scrub(value) if isinstance(value, str) else value
