"""One proposal, and the decision on it."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from memory.core.errors import WunderlandError
from memory.core.merge.clashes import MergeConflict
from memory.core.text import version_of
from memory.services.access import OpenAgent
from memory.services.review import comments, proposals
from memory.web.forms.review import DecisionForm
from memory.web.http import Request, back, cleaned, opened


@require_safe
def page(request: Request, address: str, proposal_id: int) -> HttpResponse:
    return _render(request, opened(request, address), proposal_id)


@require_POST
def approve(request: Request, address: str, proposal_id: int) -> HttpResponse:
    agent = opened(request, address)
    sent = cleaned(DecisionForm(request.POST))
    try:
        proposals.approve(
            agent,
            proposal_id,
            sent["version"],
            edited=sent["edited"],
            without=set(sent["revert"]),
            reason=sent["reason"],
        )
    except WunderlandError as error:
        return _render(request, agent, proposal_id, error, sent)
    messages.success(request, f"Approved proposal {proposal_id}.")
    return back(request, "inbox")


@require_POST
def reject(request: Request, address: str, proposal_id: int) -> HttpResponse:
    agent = opened(request, address)
    sent = cleaned(DecisionForm(request.POST))
    try:
        proposals.reject(agent, proposal_id, sent["version"], sent["reason"])
    except WunderlandError as error:
        return _render(request, agent, proposal_id, error, sent)
    messages.success(request, f"Rejected proposal {proposal_id}.")
    return back(request, "inbox")


def _render(
    request: Request,
    agent: OpenAgent,
    proposal_id: int,
    error: WunderlandError | None = None,
    sent: dict[str, Any] | None = None,
) -> HttpResponse:
    proposal = proposals.find(agent, proposal_id)
    context = {
        "agent": agent,
        "tab": "review",
        "proposal": proposal,
        "version": version_of(proposal.content),
        "diff": proposals.changes_in(proposal),
        "findings": proposal.findings,
        "threads": comments.threads(agent, proposal),
        "error": error,
        "clashes": error.merge.clashes if isinstance(error, MergeConflict) else [],
        "sent": sent,
    }
    return render(request, "review/proposal.html", context, status=error.status if error else 200)
