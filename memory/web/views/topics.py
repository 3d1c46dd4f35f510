"""The page that creates a topic file."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from memory.core.errors import WunderlandError
from memory.models import Role
from memory.services.agents import topics
from memory.web.http import Request, opened, report


@require_http_methods(["GET", "HEAD", "POST"])
def create(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    agent.require(Role.EDITOR)
    typed = {name: request.POST.get(name, "") for name in ("name", "about", "content")}
    context = {"agent": agent, "tab": "memory", "is_indexed": topics.is_indexed(agent), **typed}
    if request.method != "POST":
        return render(request, "agent/new_topic.html", context)
    try:
        topic, *links = topics.create(agent, typed["name"], typed["content"], typed["about"])
    except WunderlandError as error:
        return render(request, "agent/new_topic.html", context | {"error": error}, status=error.status)
    said = [f"{topic.agent.memory.name} was {'proposed' if topic.proposal_id else 'created'}."]
    for link in links:
        verb = "was proposed for" if link.proposal_id else "was added to"
        said.append(f"A link to the topic {verb} {link.agent.memory.name}.")
    notes = dict.fromkeys(note for saved in (topic, *links) for note in saved.notes)
    report(request, " ".join(said), list(notes))
    if topic.proposal_id:
        return redirect("proposal", topic.agent.address, topic.proposal_id)
    return redirect("agent", topic.agent.address)
