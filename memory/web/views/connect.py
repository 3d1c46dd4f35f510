"""An agent's Connect tab, and its activity."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import urlencode
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from memory.core.server_address import LOOPBACK
from memory.services.accounts import access_tokens
from memory.services.agents import history
from memory.services.operations import demo
from memory.services.sessions import activity, explain, page_stamp
from memory.web import idempotency, poll_ticket
from memory.web.forms.connect import ClientForm, ClientWithSecretForm
from memory.web.forms.people import TokenForm
from memory.web.http import Request, cleaned, host_name, opened, paginated, server_url
from memory.web.presenters.clients import CLIENTS
from memory.web.presenters.snippets import PLACEHOLDER, Target

PAGE_SIZE = 100


@require_http_methods(["GET", "HEAD", "POST"])
def page(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    stamp = page_stamp.of_sessions(agent) if request.htmx.target == "sessions" else None
    context = {
        "agent": agent,
        "sessions": activity.sessions(agent)[:PAGE_SIZE],
        "has_users": agent.memory.end_user_id is None and agent.record.user_count > 0,
    }
    if stamp:
        return poll_ticket.attach(render(request, "agent/connect.html#sessions", context), stamp)

    # A new token is never stored, so the page that shows it posts it back with each further choice.
    if "secret" in request.POST:
        choice = cleaned(ClientWithSecretForm(request.POST))
        secret = choice.pop("secret")
    else:
        choice = cleaned(ClientForm(request.GET))
        is_post = request.method == "POST"
        secret = access_tokens.create(agent, **cleaned(TokenForm(request.POST))) if is_post else ""
    # By default, the client runs where the browser does.
    on_loopback = host_name(request) in LOOPBACK
    on_windows = "Windows" in request.headers.get("User-Agent", "")
    choice["machine"] = choice["machine"] or ("this" if on_loopback else "another")
    choice["system"] = choice["system"] or ("windows" if on_windows else "posix")
    target = Target(
        agent.id,
        server_url(request),
        secret or PLACEHOLDER,
        here=choice["machine"] == "this",
        windows=choice["system"] == "windows",
        user_number=agent.memory.end_user_id,
        tools="all" if choice["buffer"] else "memory",
    )
    client = CLIENTS.get(choice["client"])
    snippets = client.snippets(target) if client else []
    set_up = {
        "tab": "connect",
        "secret": secret,
        "clients": CLIENTS,
        "client": client,
        "choice": choice,
        "snippets": snippets,
        "needs_token": any(PLACEHOLDER in snippet.code + snippet.about for snippet in snippets),
        "unreachable": client and client.is_app and not target.here and on_loopback,
        "token_query": urlencode({name: value for name, value in choice.items() if value}),
        "tokens": access_tokens.of_agent(agent) if agent.may_administer else None,
    }
    template = "agent/connect.html#connect" if request.htmx else "agent/connect.html"
    response = render(request, template, context | set_up)
    return idempotency.nothing_done(response) if "secret" in request.POST else response


@require_POST
def revoke(request: Request, address: str, token_id: int) -> HttpResponse:
    agent = opened(request, address)
    messages.success(request, f"Revoked {access_tokens.revoke(agent.actor, str(token_id), agent)}.")
    return redirect("connect", agent.address)


@require_safe
def log(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    stamp = page_stamp.of_activity(agent) if request.htmx else None
    session = request.GET.get("session", "")
    phrase = request.GET.get("q", "").strip()
    entries = paginated(request, activity.entries(agent, session), PAGE_SIZE)
    versions = history.as_of(agent, list(entries))
    context = {
        "agent": agent,
        "tab": "history",
        "subtab": "activity",
        "session": session,
        "phrase": phrase,
        "explanation": explain.explain(agent, phrase) if phrase and not request.htmx else None,
        "page": entries,
        "rows": list(zip(entries, versions, strict=True)),
    }
    template = "agent/activity.html#log" if request.htmx else "agent/activity.html"
    return poll_ticket.attach(render(request, template, context), stamp)


@require_POST
def play(request: Request, address: str, step: int) -> HttpResponse:
    agent = opened(request, address)
    played = demo.play(agent, step)
    return render(request, "agent/script.html", {"agent": agent, "played": played})
