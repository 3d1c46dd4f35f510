"""The agent's page, and saving from it."""

from typing import Any

from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import trigger_client_event

from memory.core.errors import WunderlandError
from memory.core.markdown import safe_html
from memory.core.merge.clashes import MergeConflict
from memory.core.merge.three_way import merged_text
from memory.core.messages import plural
from memory.core.text import accept, version_of
from memory.core.writes.result import WriteStatus
from memory.services import receipts
from memory.services.access import OpenAgent
from memory.services.agents import history, open_agents, shared_memories, users
from memory.services.machines import registry
from memory.services.sessions import buffers, page_stamp
from memory.services.writes import drafts, proposals
from memory.web import poll_ticket
from memory.web.forms.agent import PulseForm, SaveForm
from memory.web.http import Request, cleaned, confirm, number_in, opened
from memory.web.presenters import resolver
from memory.web.views import buffer, preview

_MOST_OFFERED = 200


@require_http_methods(["GET", "HEAD", "POST"])
def page(request: Request, address: str) -> HttpResponse:
    if request.method == "POST":
        return _save(request, address)
    agent = opened(request, address)
    # The API names a user or a memory in the query, and the pages in the address.
    if "user" in request.GET:
        return redirect("agent", open_agents.at_user(agent, request.GET["user"]).address)
    if name := request.GET.get("memory"):
        return redirect("agent", open_agents.at_memory(agent, name).address)
    return _render(request, agent)


@never_cache
@require_safe
def pulse(request: Request, address: str) -> HttpResponse:
    """The state that an open page polls for. Polling holds no connection, and any process can answer."""
    agent = opened(request, address)
    asked = cleaned(PulseForm(request.GET))
    # A save may succeed without changing the stamp, so a page that is waiting for one gets no ticket.
    stamp = None if asked["draft_id"] else page_stamp.of_memory(agent)
    snapshot = agent.snapshot
    version = "" if snapshot.error else snapshot.version
    state = {
        "version": version,
        "files": _fingerprint(agent),
        "latest": _latest_version(agent),
        "buffer": buffers.revision(agent),
    }
    if version and version != asked["version"]:
        state["text"] = snapshot.text
    if asked["draft_id"] and (attempt_id := receipts.accepted(agent.memory, asked["draft_id"])):
        state["accepted"] = attempt_id.hex
    return poll_ticket.attach(JsonResponse(state), stamp)


@require_safe
def changes(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    context = {"agent": agent, "changes": history.changes_since(agent, request.GET.get("since", ""))}
    return render(request, "agent/editor.html#changes", context)


@require_safe
def memories(request: Request, address: str) -> HttpResponse:
    """The links to the agent's memories, with a message about the others that have changed meanwhile."""
    agent = opened(request, address)
    found = open_agents.memories_of(agent)
    since = number_in(request, "since")
    changed = [each.name for each in found if each != agent.memory and (each.head_id or 0) > since]
    response = render(request, "agent/memories.html#links", {"agent": agent, "memories": found})
    if not changed:
        return response
    others = f" and {plural(len(changed) - 1, 'other file')}" if len(changed) > 1 else ""
    toast = {"text": f"{changed[0]}{others} changed.", "level": "info"}
    return trigger_client_event(response, "toasts", {"toasts": [toast]})


@require_POST
def rendered(request: Request, address: str) -> HttpResponse:
    opened(request, address)
    text = accept(request.POST.get("content", ""))
    context = {"html": safe_html.to_html(text), "shortened": len(text) > safe_html.MOST_CHARACTERS}
    return render(request, "agent/editor.html#rendered", context)


@require_POST
def undo(request: Request, address: str) -> HttpResponse:
    """Merge an undo or a redo with other people's later changes. This changes only the page's draft."""
    layout = opened(request, address).snapshot.layout
    edited, earlier, draft = (accept(request.POST.get(name, "")) for name in ("from", "to", "content"))
    try:
        text = merged_text(edited, earlier, draft, layout=layout, undoing=True)
    except MergeConflict:
        text = None
    return JsonResponse({"text": text})


@require_safe
def download(request: Request, address: str) -> HttpResponse:
    """The file's own bytes, even if they are not valid text."""
    snapshot = opened(request, address).snapshot
    data = snapshot.contents.data if snapshot.contents else snapshot.text.encode()
    name = f"{snapshot.location.name}-{snapshot.location.memory_path.name}"
    disposition = content_disposition_header(True, name)
    return HttpResponse(data, "text/markdown; charset=utf-8", headers={"Content-Disposition": disposition})


def _fingerprint(agent: OpenAgent) -> str:
    """Changes whenever the prompt or the notices beside the editor do."""
    arrivals = [(each.arrived, each.problems, each.machine.last_seen_at) for each in registry.arrivals(agent)]
    proposal = proposals.pending(agent)
    return version_of(f"{agent.memory.files_digest} {arrivals} {proposal and proposal.version}")


def _latest_version(agent: OpenAgent) -> str:
    """The id of the newest version of any of its memories. It is empty if there can be only one memory."""
    return "" if agent.snapshot.runtime.documented else str(agent.record.latest_id or 0)


def _save(request: Request, address: str) -> HttpResponse:
    form = SaveForm(request.POST)
    cleaned(form)
    agent = None
    try:
        agent = opened(request, address)
        saved = drafts.save(agent, form.draft())
    except WunderlandError as error:
        context: dict[str, Any] = {
            "error": error,
            "draft": form.cleaned_data,
        }  # keeps the draft in the editor
        if isinstance(error, MergeConflict):
            context |= {"conflict": error, "parts": resolver.parts(error.merge, form.sides())}
        if request.htmx:
            return render(request, "agent/editor.html#result", context)
        if agent is None:
            return render(request, "agent/unsaved.html", context, status=error.status)
        return _render(request, agent, context, error.status)
    merged = saved.status is WriteStatus.MERGED
    confirm(
        request, saved, "Saved, and merged with the changes made since you began." if merged else "Saved."
    )
    if request.htmx:
        return render(request, "agent/editor.html#result", {"saved": saved})
    return redirect("agent", saved.agent.address)


def _render(
    request: Request, agent: OpenAgent, more: dict[str, Any] | None = None, status: int = 200
) -> HttpResponse:
    snapshot = agent.snapshot
    if snapshot.location.may_have_users and not agent.memory.end_user_id:
        users.catch_up(agent)  # the Users tab shows their count
    buffer_context = buffer.context(request, agent, or_latest=True)
    context = {
        "agent": agent,
        "tab": "memory",
        "files": _fingerprint(agent),
        "latest": _latest_version(agent),
        **preview.context(request, agent, buffer_context["live"].session),
        **buffer_context,
    }
    if agent.record.is_shared:
        context["could_get"] = shared_memories.could_get(agent)[:_MOST_OFFERED]
    if not snapshot.error:
        context["draft"] = {"content": snapshot.text, "version": snapshot.version}
    return render(request, "agent/page.html", context | (more or {}), status=status)
