"""The prompt beside the editor."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.functional import SimpleLazyObject
from django.views.decorators.http import require_POST

from memory.core.errors import InvalidInput, Unreadable
from memory.core.runtimes.cut_modes import View
from memory.core.store import discovery
from memory.core.text import accept
from memory.services.access import OpenAgent
from memory.services.agents import open_agents, shared_memories
from memory.services.review import open_findings
from memory.services.sessions import preview, recall_log
from memory.web.forms.agent import PreviewForm
from memory.web.http import Request, opened, parameters
from memory.web.presenters import editor_marks, memory_size


def context(request: Request, agent: OpenAgent, session: str = "") -> dict[str, Any]:
    """The template context of the preview. `session` is used if the request names no session."""
    form = PreviewForm(parameters(request))
    form.is_valid()  # an invalid limit gets an error on the page, and the agent's own is used
    asked = form.cleaned_data
    snapshot = agent.snapshot
    views = View.offered_for(snapshot.runtime)
    view = asked["view"] if asked.get("view") in views else snapshot.view
    controls = {
        "preview_form": form,
        "view": view,
        "limit": memory_size.limit_of(agent),
        "views": views,
        "twin": open_agents.twin(agent),
        "other_markdown": SimpleLazyObject(lambda: discovery.other_markdown(snapshot.location)),
    }
    try:
        text = snapshot.text if asked["content"] is None else accept(asked["content"])
        shown = preview.preview(
            agent,
            asked.get("session") or session,
            text,
            limit=asked.get("limit"),
            view=view,
            query=asked.get("query", ""),
        )
    except (InvalidInput, Unreadable) as error:
        return controls | {"preview_error": error}
    findings = open_findings.by_risk(agent, text)
    ages = recall_log.line_ages(agent, text) if asked.get("ages") else None
    return controls | {
        "preview": shown,
        "size": memory_size.size_of(agent, view, shown.cut, shown.prompt.division),
        "findings": findings,
        "previewed_text": text,
        "marks": editor_marks.as_json(shown.cut, findings[: open_findings.MOST_LISTED], ages),
        "audience": shared_memories.audience(agent, text) if agent.record.is_shared else None,
    }


@require_POST
def refresh(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    shown = {"agent": agent, "oob": True, **context(request, agent)}
    return render(request, "agent/prompt.html#refresh", shown)
