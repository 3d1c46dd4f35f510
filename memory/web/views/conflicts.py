"""Resolving a conflict between a machine's edit and the server's."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from memory.core.errors import InvalidInput
from memory.core.merge.clashes import Side
from memory.services.machines import conflicts
from memory.web.forms.agent import chosen_sides
from memory.web.http import Request, confirm, opened
from memory.web.presenters import resolver


@require_safe
def of_finding(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    if conflict_id := conflicts.id_of_flagged(agent, request.GET.get("finding", "")):
        return redirect("conflict", agent.address, conflict_id)
    messages.warning(request, "That conflict has been resolved already.")
    return redirect("review", agent.address)


@require_http_methods(["GET", "HEAD", "POST"])
def page(request: Request, address: str, conflict_id: int) -> HttpResponse:
    agent = opened(request, address)
    context: dict[str, object] = {"agent": agent, "tab": "memory"}
    try:
        found = conflicts.find(agent, conflict_id)
    except conflicts.AlreadyResolved as error:
        context |= {"error": error, "unsaved": _chosen_text(request)}
        return render(request, "agent/conflict.html", context, status=error.status)
    sides = chosen_sides(request.POST)
    context |= {"conflict": found, "parts": resolver.parts(conflicts.merge_of(agent, found), sides)}
    if request.method != "POST":
        return render(request, "agent/conflict.html", context)
    try:
        saved = conflicts.resolve(agent, found, sides)
    except InvalidInput as error:
        return render(request, "agent/conflict.html", context | {"error": error}, status=error.status)
    confirm(request, saved, "Resolved.", unchanged="Resolved. Both texts stay.")
    return redirect("agent", agent.address)


def _chosen_text(request: Request) -> str:
    """The lines that were chosen. The form carries them, since a resolved conflict keeps no texts."""
    lines = []
    for key, chosen in chosen_sides(request.POST).items():
        sides = (Side.THEIRS, Side.MINE) if chosen is Side.BOTH else (chosen,)
        lines += [request.POST.get(f"{side}-{key}", "").strip("\r\n") for side in sides]
    return "\n".join(filter(None, lines))
