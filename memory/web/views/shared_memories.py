"""Making a shared memory, and attaching it to agents."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from memory.core.errors import WunderlandError
from memory.core.messages import plural
from memory.models import Role
from memory.services import access
from memory.services.agents import lifecycle, open_agents, shared_memories
from memory.web.forms.fleet import AttachForm
from memory.web.http import Request, actor, back, cleaned, opened


@require_http_methods(["GET", "HEAD", "POST"])
def create(request: Request) -> HttpResponse:
    access.require_everywhere(actor(request), Role.EDITOR)
    if request.method != "POST":
        return render(request, "shared/create.html")
    name = request.POST.get("name", "").strip()
    text = request.POST.get("content", "")
    try:
        shared = lifecycle.create_shared(name, actor(request), text)
    except WunderlandError as error:
        context = {"error": error, "name": name, "content": text}
        return render(request, "shared/create.html", context, status=error.status)
    messages.success(request, f"Created {name}. Now attach it to the agents that need it.")
    return redirect("agent", shared.address)


@require_POST
def attach(request: Request) -> HttpResponse:
    sent = cleaned(AttachForm(request.POST))
    shared = open_agents.open_agent(sent["shared"], actor(request))
    count = shared_memories.attach(shared, sent["agents"])
    name = shared.record.name
    messages.success(
        request,
        f"Attached {name} to {plural(count, 'agent')}." if count else f"Those agents already get {name}.",
    )
    return redirect("agent", shared.address)


@require_POST
def detach(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    name = request.POST.get("name", "")
    shared_memories.detach(agent, name)
    messages.success(request, f"{agent.snapshot.name} no longer gets {name}.")
    return back(request, reverse("settings", args=[agent.address]))
