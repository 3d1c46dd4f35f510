"""Warns when a new label or group looks like a typo of an existing one, and so would give no access."""

from collections.abc import Iterable

from django.contrib import messages
from django.http import HttpRequest
from rapidfuzz.distance import DamerauLevenshtein

from memory.core.messages import quoted
from memory.core.text import folded
from memory.web import form_recovery
from memory.web.errors import NeedsConfirming

_CONFIRMED = "as_typed"


def check(request: HttpRequest, kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    """Ask about a new name that is close to a known one. A program cannot be asked, so it is only told."""
    by_folded = {folded(name): name for name in known}
    confirmed = request.POST.getlist(_CONFIRMED)
    for name in names:
        if folded(name) in by_folded or name in confirmed or not (near := _nearest(folded(name), by_folded)):
            continue
        question = f"There was no {kind} {quoted(name)}. Did you mean {quoted(by_folded[near])}?"
        if form_recovery.is_from_a_page(request):
            raise NeedsConfirming(
                f"{question} Correct it, or send it as it is to make a new {kind}.", {_CONFIRMED: name}
            )
        messages.warning(request, question)


def _nearest(name: str, known: Iterable[str]) -> str | None:
    most_edits = 1 if len(name) < 6 else 2
    distance, nearest = min(
        ((DamerauLevenshtein.distance(name, each), each) for each in known), default=(0, None)
    )
    return nearest if distance <= most_edits else None
