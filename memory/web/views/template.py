"""The page about an agent's template."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from memory.core.errors import WunderlandError
from memory.core.markdown.template import missing_sections
from memory.core.merge.diff import diff
from memory.core.text import version_of
from memory.services.access import OpenAgent
from memory.services.agents import agent_settings, edits, opening
from memory.web.forms.agent import TemplateForm
from memory.web.http import Request, actor, cleaned, confirm


@require_http_methods(["GET", "HEAD", "POST"])
def page(request: Request, agent_id: str) -> HttpResponse:
    agent = opening.open_agent(agent_id, actor(request))
    if request.method != "POST":
        return render(request, "agent/template.html", _context(agent))
    sent = cleaned(TemplateForm(request.POST))
    try:
        agent_settings.set_template(agent, sent["template"], sent["version"])
    except WunderlandError as error:
        context = _context(agent) | {"error": error, "typed": sent["template"]}
        return render(request, "agent/template.html", context, status=error.status)
    messages.success(request, f"Saved the template to {agent.snapshot.location.config_path}.")
    return redirect("template", agent.id)


@require_POST
def reset(request: Request, agent_id: str) -> HttpResponse:
    agent = opening.open_agent(agent_id, actor(request))
    saved = edits.reset_to_template(agent, request.POST.get("version", ""))
    confirm(request, saved, "Reset to the template. The history has the text as it was.")
    return redirect("agent", agent.id)


@require_POST
def complete(request: Request, agent_id: str) -> HttpResponse:
    agent = opening.open_agent(agent_id, actor(request))
    confirm(request, edits.add_missing_sections(agent), "Added the missing sections.")
    return redirect("agent", agent.id)


def _context(agent: OpenAgent) -> dict[str, Any]:
    snapshot = agent.snapshot
    context = {
        "agent": agent,
        "tab": "template",
        "typed": snapshot.template,
        "template_version": version_of(snapshot.template),
    }
    if not snapshot.error:
        context["missing"] = missing_sections(snapshot.text, snapshot.template)
        context["reset"] = diff(snapshot.text, snapshot.template)
    return context
