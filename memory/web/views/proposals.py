"""A proposal's page. It is one form, so every button sends the ticks, choices, edit, reason and comments."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from memory.core.errors import WunderlandError
from memory.core.findings.kinds import FindingKind
from memory.core.merge.clashes import MergeConflict
from memory.models import Role
from memory.services.access import OpenAgent
from memory.services.review import comments, outcomes, proposals
from memory.services.review.rule_advice import RuleAdvice
from memory.services.tidying import safe_fixes
from memory.web import resolver_page
from memory.web.forms.comments import CommentsForm, confirmation
from memory.web.forms.proposals import ProposalForm
from memory.web.http import Request, back, cleaned, number_in, opened
from memory.web.presenters import resolver

_REVISIONS_SHOWN = 10
_EDIT_KEPT = " Your edit was not applied, and is shown below."

_Entered = dict[str, Any]  # the keyword arguments of `proposals.approve`
# An action returns None to show the page again, with what was entered still in the form.
_Action = Callable[[Request, OpenAgent, int, _Entered], HttpResponse | None]


def _on_a_proposal(action: _Action) -> Callable[..., HttpResponse]:
    """Run the action, and post the comments. After a conflict or a refusal, all that was entered is kept."""

    @require_POST
    @wraps(action)
    def view(request: Request, address: str, proposal_id: int) -> HttpResponse:
        agent = opened(request, address)
        entered = cleaned(ProposalForm(request.POST))
        typed = cleaned(CommentsForm(request.POST))["typed"]
        if "cancel" in request.POST:  # the Cancel button of the conflict resolver
            return _render(request, agent, proposal_id, entered, typed=typed)
        try:
            comments.check(agent, typed)
            response = action(request, agent, proposal_id, entered)
            if typed:
                comments.post(agent, typed, proposal=proposals.find(agent, proposal_id))
                messages.add_message(request, *confirmation(typed))
        except MergeConflict as conflict:
            verb = "Propose" if view is revise else "Approve"
            return resolver_page.page(request, agent, conflict, verb, "The proposal")
        except WunderlandError as error:
            return _render(request, agent, proposal_id, entered, error=error, typed=typed)
        return response or _render(request, agent, proposal_id, entered)

    return view


@require_safe
def page(request: Request, address: str, proposal_id: int) -> HttpResponse:
    return _render(request, opened(request, address), proposal_id)


@_on_a_proposal
def approve(request: Request, agent: OpenAgent, proposal_id: int, entered: _Entered) -> HttpResponse:
    saved = proposals.approve(agent, proposal_id, **entered)
    proposal = proposals.find(agent, proposal_id)
    outcome = outcomes.told(proposal)
    if saved:
        messages.success(request, f"Approved proposal {proposal_id}. {outcome}".strip())
    else:
        messages.warning(
            request, f"Rejected proposal {proposal_id}, since nothing was left to approve. {outcome}"
        )
    own_page = reverse("proposal", args=[agent.address, proposal_id])  # where a tidy-up can be reverted
    return back(request, own_page if proposal.is_tidy_up else "inbox")


@_on_a_proposal
def reject(request: Request, agent: OpenAgent, proposal_id: int, entered: _Entered) -> HttpResponse | None:
    proposals.reject(agent, proposal_id, entered["seen_version"], entered["reason"])
    has_edit = entered["edited"] is not None
    messages.success(request, f"Rejected proposal {proposal_id}.{_EDIT_KEPT if has_edit else ''}")
    return None if has_edit else back(request, "inbox")


@_on_a_proposal
def revise(request: Request, agent: OpenAgent, proposal_id: int, entered: _Entered) -> HttpResponse:
    if proposals.revise(agent, proposal_id, **entered).proposal_id:
        messages.success(request, f"Revised proposal {proposal_id}.")
    else:
        messages.success(request, f"Withdrew proposal {proposal_id}, since it no longer changes anything.")
    return redirect("proposal", agent.address, proposal_id)


@_on_a_proposal
def withdraw(request: Request, agent: OpenAgent, proposal_id: int, entered: _Entered) -> HttpResponse | None:
    has_edit = entered["edited"] is not None
    if proposals.withdraw(agent, proposals.find(agent, proposal_id), entered["reason"]):
        messages.success(request, f"Withdrew proposal {proposal_id}.{_EDIT_KEPT if has_edit else ''}")
    else:
        messages.warning(request, f"Proposal {proposal_id} has already been decided or withdrawn.")
    return None if has_edit else redirect("proposal", agent.address, proposal_id)


@_on_a_proposal
def comment(request: Request, agent: OpenAgent, proposal_id: int, entered: _Entered) -> HttpResponse | None:
    """Every action posts the comments. This one does nothing else."""
    agent.require(Role.EDITOR)
    if not (typed := cleaned(CommentsForm(request.POST))["typed"]):
        messages.add_message(request, *confirmation(typed))
    if entered["edited"] is not None or entered["without"] or entered["sides"] or entered["reason"]:
        return None
    return redirect("proposal", agent.address, proposal_id)


def _render(
    request: Request,
    agent: OpenAgent,
    proposal_id: int,
    entered: _Entered | None = None,
    *,
    error: WunderlandError | None = None,
    typed: comments.Typed | None = None,
) -> HttpResponse:
    proposal = proposals.find(agent, proposal_id)
    count = proposal.revisions.count()
    earlier = proposal.revisions.reverse()[:_REVISIONS_SHOWN]
    context: dict[str, object] = {
        "agent": agent,
        "tab": "review",
        "proposal": proposal,
        "revision": count + 1,
        "revisions": [
            (count - age, each, outcomes.as_proposed(each, proposal)) for age, each in enumerate(earlier)
        ],
        "threads": comments.threads(agent, proposal, number_in(request, "before")),
        "error": error,
        "entered": entered,
        "typed": typed,
    }
    if proposal.is_pending:
        prospect = outcomes.Prospect(proposal, None if agent.snapshot.error else agent.snapshot.text)
        draft, ticked = prospect.text, list[str]()
        if entered and (entered["edited"] is not None or entered["without"]):
            shown = entered["seen_version"], entered["file_version"]
            prospect, draft, ticked = proposals.caught_up(
                agent, prospect, *shown, entered["edited"], entered["without"]
            )
        context |= {
            "prospect": prospect,
            "diff": prospect.diff,
            "findings": [*prospect.findings, *RuleAdvice(agent.actor).on_proposal(prospect)],
            "risky": any(each.risky for each in prospect.findings),
            "has_secret": any(each.kind is FindingKind.SECRET for each in prospect.findings),
            "parts": resolver.parts(prospect.merge, entered["sides"] if entered else {}),
            "draft": draft,
            "ticked": ticked,
            "is_author": proposals.is_author(agent.actor, proposal),
            "may_decide": agent.may_review and not proposals.needs_another(agent.actor, proposal),
        }
        if proposal.is_tidy_up:
            context["effect"] = safe_fixes.effect(agent, len(prospect.rows), prospect.in_file, prospect.text)
    elif outcome := outcomes.of(proposal):
        context["outcome"] = outcome
    else:
        context |= {"diff": outcomes.as_proposed(proposal, proposal), "findings": proposal.findings}
    return render(request, "review/proposal.html", context, status=error.status if error else 200)
