"""The Tidy up tab: proposing the safe fixes, fixing one finding, and getting a memory under its limit."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST
from django_htmx.http import trigger_client_event

from memory.core.errors import InvalidInput, LimitExceeded
from memory.core.findings.kinds import FindingKind
from memory.core.findings.ways_to_fit import arranged, movable_sections, ways_to_fit
from memory.core.merge import operations
from memory.services import llm_endpoint
from memory.services.access import OpenAgent
from memory.services.agents import open_agents
from memory.services.review import open_findings, tidy_rows
from memory.services.tidying import finding_fixes, model_runs, proposals, safe_fixes
from memory.web.forms.agent import sections_in_order
from memory.web.http import Request, back, confirm, opened

_MOST_SECTIONS = 40


@require_http_methods(["GET", "HEAD", "POST"])
def page(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    if request.method == "POST":
        return _propose(request, agent)
    snapshot = agent.snapshot
    context: dict[str, Any] = {
        "agent": agent,
        "tab": "tidy",
        "waiting": proposals.waiting(agent),
        "obstacle": proposals.obstacle(agent),
        "other_files": [
            each for each in open_agents.memories_of(agent) if each.stored_findings and each != agent.memory
        ],
    }
    if not snapshot.error:
        text = snapshot.text
        fixes = safe_fixes.safe_fixes(agent)
        covered = {number for fix in fixes for number in fix.lines}
        found = open_findings.by_risk(agent) if snapshot.has_file else []
        rest = [
            each
            for each in found
            if each.kind is not FindingKind.OVER_BUDGET and (each.risky or covered.isdisjoint(each.lines))
        ]
        context |= {
            "rows": tidy_rows.of(agent.memory, text, dict(enumerate(fixes))),
            "effect": safe_fixes.effect(
                agent, len(fixes), text, operations.applied(text, fixes, snapshot.layout)
            ),
            "nothing_to_do": safe_fixes.NOTHING_TO_DO,
            "findings": rest,
            **_ways_to_fit(request, agent),
        }
    if agent.may_edit and llm_endpoint.configured():
        context["run"] = model_runs.latest(agent)
        if not context["obstacle"] and not context["waiting"]:
            try:
                context["to_send"] = model_runs.request_for(agent)
            except LimitExceeded as error:
                context["too_large"] = error
    return render(request, "agent/tidy.html", context)


@require_POST
def fix(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    done, saved = finding_fixes.apply(agent, request.POST.get("fix", ""))
    confirm(request, saved, f"{done.done}.")
    if request.htmx:
        return trigger_client_event(HttpResponse(status=204), "prompt-stale")
    return back(request, reverse("review", args=[agent.address]))


def _propose(request: Request, agent: OpenAgent) -> HttpResponse:
    proposal = proposals.propose(agent, safe_fixes.safe_fixes(agent))
    if proposal is None:
        messages.info(request, safe_fixes.NOTHING_TO_DO)
        return redirect("tidy", agent.address)
    messages.success(request, "The tidy-up is proposed. Nothing changes until it is approved.")
    return redirect("proposal", agent.address, proposal.pk)


def _ways_to_fit(request: Request, agent: OpenAgent) -> dict[str, Any]:
    snapshot = agent.snapshot
    text = snapshot.text
    cut = snapshot.cut(text)
    if not cut.truncated:
        return {}
    sections = movable_sections(text)[:_MOST_SECTIONS]
    context = {
        "cut": cut,
        "fits": ways_to_fit(snapshot, text),
        "sections": [(each, request.GET.get(f"place-{at}", "")) for at, each in enumerate(sections)],
    }
    if "arrange" not in request.GET:
        return context
    try:
        return context | {"arranged": arranged(snapshot, text, sections_in_order(request.GET))}
    except InvalidInput as error:
        return context | {"arrange_error": error}
