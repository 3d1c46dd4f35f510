"""The overview of all agents, and setting their policies."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from memory.core.messages import plural
from memory.models import Defaults, Policy
from memory.services import access, llm_endpoint
from memory.services.agents import agent_settings, fleet
from memory.services.oversight import overview
from memory.services.review import inbox
from memory.services.tidying import weekly
from memory.web.forms.fleet import BulkPolicyForm
from memory.web.forms.settings import PolicyForm
from memory.web.http import Request, actor, back, cleaned


@require_safe
def page(request: Request) -> HttpResponse:
    indexing = fleet.catch_up(actor(request))
    counts = fleet.health(actor(request))
    days = overview.writes_by_day(actor(request))
    context = {
        "total": counts[fleet.Shelf.ACTIVE],
        "figures": [(shelf, counts[shelf]) for shelf in fleet.HEALTH_SHELVES],
        "proposals": inbox.Inbox(actor(request)).proposal_count(),
        "cut": fleet.most_cut(actor(request))[:10],
        "days": days,
        "indexing": indexing,
        "busiest": max(day.total for day in days),
        "policies": list(Policy),
        "default_policy": Defaults.current_policy(),
    }
    if access.is_admin(actor(request)) and (endpoint := llm_endpoint.configured()):
        context |= {"model": endpoint.model, "url": endpoint.url, "labels": weekly.labels(actor(request))}
        context["failed_runs"] = weekly.failed_runs(actor(request))
    return render(request, "oversight/overview.html", context)


@require_POST
def set_policy(request: Request) -> HttpResponse:
    sent = cleaned(BulkPolicyForm(request.POST))
    count = agent_settings.set_policies(actor(request), sent["agents"], sent["policy"])
    messages.success(request, f"Set the policy of {plural(count, 'agent')} to {sent['policy']}.")
    return back(request, "fleet")


@require_POST
def set_default_policy(request: Request) -> HttpResponse:
    agent_settings.set_default_policy(actor(request), cleaned(PolicyForm(request.POST))["policy"])
    messages.success(request, "Saved the policy for new agents.")
    return redirect("overview")
