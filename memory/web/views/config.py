"""Saving one setting to an agent's config."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from memory.core.config.agent_config import WouldReplace
from memory.services.access import OpenAgent
from memory.services.agents import agent_settings
from memory.web.forms.agent import AutoConsolidateForm, BudgetForm, SettingForm, ShareForm
from memory.web.http import Request, cleaned, opened


@require_POST
def save_budget(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    sent = cleaned(BudgetForm(request.POST))
    budget = sent["new_budget"]
    try:
        agent_settings.set_budget(agent, budget, sent["replacing"])
    except WouldReplace as error:
        return _ask(request, agent, error, sent, back="agent")
    messages.success(request, f"Saved a budget of {budget:,} to {agent.snapshot.location.config_path}.")
    if request.htmx:
        return trigger_client_event(HttpResponse(status=204), "budget-saved")
    return redirect("agent", agent.address)


@require_POST
def save_share(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    tokens = cleaned(ShareForm(request.POST))["tokens"]
    agent_settings.set_share(agent, tokens)
    messages.success(request, f"Saved a share of {tokens:,} to {agent.snapshot.location.config_path}.")
    if request.htmx:
        return trigger_client_event(HttpResponse(status=204), "budget-saved")
    return redirect("agent", agent.address)


@require_POST
def apply_remedy(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    sent = cleaned(SettingForm(request.POST))
    try:
        agent_settings.apply_remedy(agent, sent["replacing"])
    except WouldReplace as error:
        return _ask(request, agent, error, sent, back="agent")
    messages.success(
        request, f"Saved to {agent.snapshot.location.config_path}. Start the agent again to use it."
    )
    return redirect("agent", agent.address)


@require_POST
def save_auto_consolidation(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    sent = cleaned(AutoConsolidateForm(request.POST))
    try:
        agent_settings.set_auto_consolidation(agent, sent["ticks"], sent["replacing"])
    except WouldReplace as error:
        return _ask(request, agent, error, sent, back="connect")
    messages.success(request, f"Automatic consolidation is {'on' if sent['ticks'] else 'off'}.")
    return redirect("connect", agent.address)


def _ask(
    request: Request, agent: OpenAgent, error: WouldReplace, sent: dict[str, object], back: str
) -> HttpResponse:
    """Offer the same request again, this time naming what it replaces."""
    context = {"agent": agent, "error": error, "fields": sent | {"replacing": error.found}, "back": back}
    if request.htmx:
        return render(request, "agent/replace_setting.html#question", context)
    return render(request, "agent/replace_setting.html", context, status=error.status)
