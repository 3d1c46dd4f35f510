"""The buffer on the agent's page."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

from memory.core.buffer.consolidation import DEFAULT_SECTION, ids_in_memory
from memory.core.buffer.kinds import BufferType, Priority
from memory.core.buffer.model import Buffer, BufferResult
from memory.core.messages import plural
from memory.services.access import OpenAgent
from memory.services.agents import open_agents
from memory.services.sessions import buffer_actions, buffers
from memory.web.forms.agent import ItemForm, ScopeForm
from memory.web.http import Request, cleaned, confirm, opened, parameters, report
from memory.web.presenters.buffer_picture import picture


def context(request: Request, agent: OpenAgent, *, or_latest: bool = False) -> dict[str, Any]:
    """With `or_latest`, a request that names no session gets the one that was used last."""
    scope = _scope(request)
    snapshot = agent.snapshot
    sessions = buffers.sessions(agent)
    if or_latest and sessions and not scope["session"]:
        scope["session"] = sessions[0]
    live = buffers.load(agent, scope["session"])
    other_sessions = [session for session in sessions if session != live.session]
    return {
        "has_buffer": snapshot.runtime.documented or bool(sessions),
        "buffer_in_use": bool(live.buffer.items or (other_sessions and buffers.has_items(agent))),
        "scope": scope,
        "scope_query": _query(scope),
        "live": live,
        "picture": picture(live.buffer, scope["type"], scope["tag"]),
        "in_memory": [] if snapshot.error else ids_in_memory(snapshot.text, live.buffer),
        "sessions": sessions,
        "other_sessions": other_sessions,
        "buffer_revision": buffers.revision(agent),
        "buffer_types": list(BufferType),
        "priorities": list(Priority),
    }


@require_safe
def refresh(request: Request, address: str) -> HttpResponse:
    return _show(request, opened(request, address))


@require_POST
def store(request: Request, address: str) -> HttpResponse:
    item = cleaned(ItemForm(request.POST))
    values = item["item_content"], item["buffer_type"], item["priority"], item["tags"]
    agent = opened(request, address)
    result, _ = buffers.change(agent, _scope(request)["session"], lambda buffer: buffer.store(*values))
    if result.item in result.evicted:
        messages.warning(request, "The item was not kept, because the buffer is full and it was the weakest.")
    elif result.evicted:
        messages.warning(
            request, f"Stored. The buffer was full, so it evicted {plural(len(result.evicted), 'item')}."
        )
    else:
        messages.success(request, "Stored.")
    return _show(request, agent)


@require_POST
def rehearse(request: Request, address: str) -> HttpResponse:
    item_id = request.POST.get("item", "")
    return _change(request, address, lambda buffer: buffer.rehearse(item_id), "Rehearsed.")


@require_POST
def remove(request: Request, address: str) -> HttpResponse:
    return _change(request, address, lambda buffer: buffer.remove(request.POST.get("item", "")), "Removed.")


@require_POST
def tick(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    ticked = buffer_actions.tick(agent, _scope(request)["session"])
    said = ["One tick passed."]
    proposed = sum(written.proposal_id is not None for written in ticked.consolidated.values())
    if consolidated := len(ticked.consolidated) - proposed:
        said.append(f"Consolidated {plural(consolidated, 'item')} automatically.")
    if proposed:
        said.append(f"Proposed {plural(proposed, 'item')} for the memory.")
    report(request, " ".join(said), ticked.notes)
    return _show(request, open_agents.reopened(agent))  # the memory may have changed


@require_POST
def clear(request: Request, address: str) -> HttpResponse:
    return _change(request, address, Buffer.clear, "Cleared the buffer.")


@require_POST
def consolidate(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    written = buffer_actions.consolidate(agent, _scope(request)["session"], request.POST.get("item", ""))
    confirm(request, written, f"Added to {DEFAULT_SECTION}.")
    return _show(request, open_agents.reopened(agent))


def _change(request: Request, address: str, act: Callable[[Buffer], BufferResult], done: str) -> HttpResponse:
    agent = opened(request, address)
    buffers.change(agent, _scope(request)["session"], act)
    messages.success(request, done)
    return _show(request, agent)


def _show(request: Request, agent: OpenAgent) -> HttpResponse:
    if not request.htmx:
        return redirect(f"{reverse('agent', args=[agent.address])}?{_query(_scope(request))}#buffer")
    response = render(request, "agent/buffer.html#refresh", {"agent": agent, **context(request, agent)})
    return trigger_client_event(response, "prompt-stale")


def _scope(request: Request) -> dict[str, Any]:
    return cleaned(ScopeForm(parameters(request)))


def _query(scope: dict[str, Any]) -> str:
    return urlencode({name: value for name, value in scope.items() if value})
