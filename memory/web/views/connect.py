"""An agent's Connect and Activity tabs."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from memory.services.accounts import access_tokens
from memory.services.agents import history
from memory.services.operations import demo
from memory.services.sessions import activity, explain
from memory.web.drawing.snippets import snippets
from memory.web.forms.people import TokenForm
from memory.web.http import Request, cleaned, opened

PAGE_SIZE = 100


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    secret = (
        access_tokens.create(agent, **cleaned(TokenForm(request.POST))) if request.method == "POST" else ""
    )
    context = {"agent": agent, "sessions": activity.sessions(agent)[:PAGE_SIZE]}
    if request.htmx:
        return render(request, "agent/connect.html#sessions", context)
    ways_in = {
        "tab": "connect",
        "secret": secret,
        "snippets": snippets(agent.id, request.build_absolute_uri("/").rstrip("/"), secret),
        "tokens": access_tokens.of_agent(agent) if agent.may_administer else None,
    }
    return render(request, "agent/connect.html", context | ways_in)


@require_POST
def revoke(request: Request, address: str, token_id: int) -> HttpResponse:
    agent = opened(request, address)
    messages.success(request, f"Revoked {access_tokens.revoke(agent.actor, str(token_id), agent)}.")
    return redirect("connect", agent.address)


@require_safe
def log(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    session = request.GET.get("session", "")
    phrase = request.GET.get("q", "").strip()
    entries = Paginator(activity.entries(agent, session), PAGE_SIZE).get_page(request.GET.get("page"))
    versions = history.as_of(agent, list(entries))
    context = {
        "agent": agent,
        "tab": "activity",
        "session": session,
        "phrase": phrase,
        "explanation": explain.explain(agent, phrase) if phrase and not request.htmx else None,
        "page": entries,
        "rows": list(zip(entries, versions, strict=True)),
    }
    return render(request, "agent/activity.html#log" if request.htmx else "agent/activity.html", context)


@require_POST
def play(request: Request, address: str, step: int) -> HttpResponse:
    agent = opened(request, address)
    played = demo.play(agent, step)
    return render(request, "agent/script.html", {"agent": agent, "played": played})
