"""The conflict resolver as a full page, for a decision that met a conflict. It resubmits the same form."""

from django.http import HttpResponse
from django.shortcuts import render

from memory.core.merge.clashes import MergeConflict
from memory.services.access import OpenAgent
from memory.web import form_recovery
from memory.web.forms.agent import chosen_sides
from memory.web.http import Request
from memory.web.presenters import resolver


def page(request: Request, agent: OpenAgent, conflict: MergeConflict, verb: str, mine: str) -> HttpResponse:
    """`verb` says what the form does, and `mine` names the side that it asks for."""
    parts = resolver.parts(conflict.merge, chosen_sides(request.POST))
    asked_here = {*form_recovery.OWN_FIELDS, *(f"side-{part.clash.key}" for part in parts)}
    sent = [
        (name, value) for name, values in request.POST.lists() if name not in asked_here for value in values
    ]
    context = {
        "agent": agent,
        "tab": "review",
        "conflict": conflict,
        "parts": parts,
        "verb": verb,
        "mine": mine,
        "sent": sent,
        "back": form_recovery.page_of(request),
    }
    return render(request, "review/resolve.html", context, status=conflict.status)
