"""An agent's History tab: versions, comparisons, blame and removed lines."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from memory.core.text import split_lines
from memory.services.access import OpenAgent
from memory.services.agents import history, manual_rename
from memory.services.history import lines
from memory.web.forms.agent import CompareForm
from memory.web.http import Request, cleaned, confirm, opened, paginated
from memory.web.presenters.token_chart import CHARTED_VERSIONS, token_chart

PAGE_SIZE = 50
BLAME_PAGE_SIZE = 1_000


@require_safe
def timeline(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    versions = history.versions(agent)
    chart = token_chart(versions[:CHARTED_VERSIONS], with_limit=agent.snapshot.runtime.documented)
    context: dict[str, object] = {"page": paginated(request, versions, PAGE_SIZE), "chart": chart}
    if manual_rename.may_continue(agent):
        context["may_continue"] = True
        context["successor"] = manual_rename.likely_successor(agent.record, agent.actor)
    return _render(request, agent, "timeline", context)


@require_POST
def renamed(request: Request, address: str) -> HttpResponse:
    agent = manual_rename.continue_as(opened(request, address), request.POST.get("agent_id", "").strip())
    messages.success(request, f"{agent.id} now has the history, policy, tokens and roles of {address}.")
    return redirect("history", agent.address)


@require_safe
def version(request: Request, address: str, number: int) -> HttpResponse:
    agent = opened(request, address)
    earlier = history.before(agent, number)
    return _comparison(request, agent, earlier.number if earlier else 0, number)


@require_safe
def compare(request: Request, address: str) -> HttpResponse:
    asked = cleaned(CompareForm(request.GET))
    return _comparison(request, opened(request, address), asked["old"], asked["new"])


@require_POST
def restore(request: Request, address: str, number: int) -> HttpResponse:
    agent = opened(request, address)
    saved = history.restore(agent, history.numbered(agent, number))
    confirm(request, saved, f"Restored version {number}, as a new version.")
    return redirect("history", agent.address)


@require_safe
def blame(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    head = agent.memory.head
    text = head.text.content if head else ""
    page = paginated(request, range(1, len(split_lines(text)) + 1), BLAME_PAGE_SIZE)
    return _render(request, agent, "blame", {"page": page, "lines": lines.blame(agent.memory, text, page)})


@require_safe
def removed(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    page = paginated(request, lines.removed(agent.memory), PAGE_SIZE)
    return _render(request, agent, "removed", {"page": page})


@require_POST
def put_back(request: Request, address: str, line_id: int) -> HttpResponse:
    agent = opened(request, address)
    confirm(request, history.put_back(agent, line_id), "Put the line back.")
    return redirect("removed", agent.address)


def _comparison(request: Request, agent: OpenAgent, old_number: int, new_number: int) -> HttpResponse:
    new = history.numbered(agent, new_number)
    old = history.numbered(agent, old_number) if old_number else None
    context: dict[str, object] = {"old": old, "new": new, "diff": history.compare(agent, old, new)}
    if new_number - old_number > 1 and old == history.before(agent, new_number):
        context["pruned_between"] = new_number - old_number - 1
    return _render(request, agent, "compare", context)


def _render(request: Request, agent: OpenAgent, name: str, context: dict[str, object]) -> HttpResponse:
    subtab = name if name in ("blame", "removed") else "history"
    frame = {"agent": agent, "tab": "history", "subtab": subtab}
    return render(request, f"history/{name}.html", frame | context)
