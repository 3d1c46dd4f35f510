"""An agent's Settings tab, and saving one setting."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

from memory.core.config.agent_config import WouldReplace
from memory.core.messages import plural
from memory.models import Policy, Role
from memory.services.access import OpenAgent
from memory.services.agents import agent_settings, shared_memories
from memory.services.oversight import erasure
from memory.web import typo_check
from memory.web.forms.settings import AutoConsolidateForm, LimitForm, SettingForm, StewardshipForm
from memory.web.http import Request, back, cleaned, next_page, opened
from memory.web.presenters import memory_size


@require_safe
def page(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    snapshot = agent.snapshot
    shared = snapshot.config.shared
    readable = {each.folder: each for each in shared_memories.readable(agent.actor).filter(folder__in=shared)}
    context = {
        "agent": agent,
        "tab": "settings",
        "policies": list(Policy),
        "owners": StewardshipForm()["owner"].field.choices,  # type: ignore[attr-defined]
        "may_configure": agent.may_review and not snapshot.sealed,
        "limit": memory_size.limit_of(agent),
        "attached": [(name, readable.get(name)) for name in shared],
        "files_to_delete": erasure.files_to_delete(agent),
    }
    if not snapshot.error:
        division = snapshot.division(snapshot.text) if snapshot.is_divided else None
        context["size"] = memory_size.size_of(agent, snapshot.view, snapshot.cut(snapshot.text), division)
    return render(request, "agent/settings.html", context)


@require_POST
def save_stewardship(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    sent = cleaned(StewardshipForm(request.POST))
    agent.require(Role.ADMIN)
    typo_check.check(request, "label", sent["labels"], agent_settings.labels_in_use(agent.actor))
    agent_settings.set_stewardship(agent, sent["policy"], sent["owner"], sent["labels"])
    messages.success(request, "The policy, owner and labels are saved.")
    return redirect("settings", agent.address)


@require_POST
def save_limit(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    sent = cleaned(LimitForm(request.POST))
    try:
        agent_settings.set_limit(agent, sent["limit"], sent["replacing"])
    except WouldReplace as error:
        return _ask(request, agent, error, sent, default_page="agent")
    messages.success(request, f"The memory's limit is now {plural(sent['limit'], 'token')}.")
    if request.htmx:
        return trigger_client_event(HttpResponse(status=204), "limit-saved")
    return back(request, reverse("agent", args=[agent.address]))


@require_POST
def apply_remedy(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    sent = cleaned(SettingForm(request.POST))
    try:
        agent_settings.apply_remedy(agent, sent["replacing"])
    except WouldReplace as error:
        return _ask(request, agent, error, sent, default_page="agent")
    messages.success(
        request,
        f"The setting is saved in {agent.snapshot.location.config_path}. Restart the agent to apply it.",
    )
    return redirect("agent", agent.address)


@require_POST
def save_auto_consolidation(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    sent = cleaned(AutoConsolidateForm(request.POST))
    try:
        agent_settings.set_auto_consolidation(agent, sent["ticks"], sent["replacing"])
    except WouldReplace as error:
        return _ask(request, agent, error, sent, default_page="settings")
    messages.success(request, f"Automatic consolidation is {'on' if sent['ticks'] else 'off'}.")
    return redirect("settings", agent.address)


def _ask(
    request: Request, agent: OpenAgent, error: WouldReplace, sent: dict[str, object], default_page: str
) -> HttpResponse:
    """Ask the person to confirm that the setting may replace what the config file has there now."""
    origin = next_page(request, reverse(default_page, args=[agent.address]))
    fields = sent | {"replacing": error.found, "next": origin}
    context = {"agent": agent, "tab": "settings", "error": error, "fields": fields, "back": origin}
    if request.htmx:
        return render(request, "agent/replace_setting.html#question", context)
    return render(request, "agent/replace_setting.html", context, status=error.status)
