"""The prompt beside the editor."""

import json
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.functional import SimpleLazyObject
from django.views.decorators.http import require_POST

from memory.core.errors import InvalidInput, Unreadable
from memory.core.findings.fitting import arranged, movable_sections, ways_to_fit
from memory.core.prompt.cut import runs_of
from memory.core.runtimes.views import View
from memory.core.store import discovery
from memory.core.text import accept
from memory.services.access import OpenAgent
from memory.services.agents import opening, sharing
from memory.services.review import open_findings
from memory.services.sessions import preview, recalling
from memory.web.drawing import ages
from memory.web.forms.agent import FitsForm, PreviewForm
from memory.web.http import Request, cleaned, opened, parameters

_MOST_SECTIONS = 40


def context(request: Request, agent: OpenAgent) -> dict[str, Any]:
    form = PreviewForm(parameters(request))
    form.is_valid()  # an invalid budget gets an error on the page, and the agent's own is used
    asked = form.cleaned_data
    view = _view(agent, asked.get("view"))
    shared = {
        "preview_form": form,
        "view": view,
        "own_budget": agent.snapshot.budget_in(view),
        "views": _views(agent),
        "twin": opening.twin(agent),
        "other_markdown": SimpleLazyObject(lambda: discovery.other_markdown(agent.snapshot.location)),
    }
    try:
        shown = preview.preview(
            agent,
            asked.get("session", ""),
            draft=asked["content"],
            budget=asked.get("budget"),
            view=view,
            query=asked.get("query", ""),
        )
    except (InvalidInput, Unreadable) as error:
        return shared | {"preview_error": error}
    cut: dict[str, object] = {
        "ranges": shown.cut.dropped_ranges,
        "fragment": shown.cut.fragment,
        "lastFragment": shown.cut.last_fragment,
        "ignored": runs_of(shown.cut.ignored_lines),
        "count": len(shown.cut.dropped_lines),
        "reasons": shown.cut.choice.reasons if shown.cut.choice else None,
    }
    if asked.get("ages"):
        text = agent.snapshot.text if asked["content"] is None else accept(asked["content"])
        cut["ages"] = {age.number: ages.label(age) for age in recalling.line_ages(agent, text)}
    findings = open_findings.in_text(agent, None if asked["content"] is None else accept(asked["content"]))[
        :50
    ]
    cut["findings"] = [
        {"line": each.line, "risky": each.risky, "text": each.message} for each in findings if each.line
    ]
    if agent.record.is_shared:
        shared["audience"] = sharing.audience(
            agent, agent.snapshot.text if asked["content"] is None else accept(asked["content"])
        )
    return shared | {"findings": findings, "preview": shown, "cut_json": json.dumps(cut)}


@require_POST
def refresh(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    return render(
        request, "agent/prompt.html#refresh", {"agent": agent, "oob": True, **context(request, agent)}
    )


@require_POST
def fits(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    form = FitsForm(request.POST)
    asked = cleaned(form)
    snapshot = agent.snapshot
    text = accept(asked["content"] or "")
    view = _view(agent, asked["view"])
    if asked["arrange"]:
        fit = arranged(snapshot, text, form.first_sections(), asked["budget"], view)
        return render(request, "agent/fits.html#arranged", {"fit": fit})
    config_is_ours = view is View.STANDARD and not snapshot.sealed and not agent.record.machine
    offered = {
        "agent": agent,
        "fits": ways_to_fit(snapshot, text, asked["budget"], view),
        "sections": movable_sections(text)[:_MOST_SECTIONS],
        "cut": snapshot.cut(text, asked["budget"], view),
        "may_set_share": config_is_ours and agent.may_review,
    }
    return render(request, "agent/fits.html", offered)


def _views(agent: OpenAgent) -> list[View]:
    if not agent.snapshot.runtime.documented:
        return []
    return [View.STANDARD] if agent.memory.end_user_id else list(View)  # only our own prompts know of users


def _view(agent: OpenAgent, wanted: View | None) -> View:
    return wanted if wanted and wanted in _views(agent) else agent.snapshot.view
