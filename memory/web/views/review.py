"""An agent's Review tab, and the decisions made from it."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

from memory.core.errors import InvalidInput
from memory.core.findings.kinds import Finding, FindingKind, ranked
from memory.core.merge.clashes import MergeConflict
from memory.core.merge.diff import ALL, RowKind
from memory.core.text import split_lines
from memory.models import MemoryRecord, ProposalStatus, Role
from memory.services.agents import edits, open_agents
from memory.services.history import baseline
from memory.services.review import comments, inbox, open_findings, proposals, rejections, signoff
from memory.services.review.rule_advice import RuleAdvice
from memory.web import decision_messages, resolver_page
from memory.web.forms.agent import chosen_sides
from memory.web.forms.review import EntryForm, PinForm, SignOffForm
from memory.web.http import Request, back, cleaned, confirm, number_in, opened, paginated

_VERSIONS_NAMED = 8
_PROPOSALS_SHOWN = 20
_REJECTIONS_ON_A_PAGE = 50


@require_safe
def page(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    memory = agent.memory
    readable = not agent.snapshot.error
    lines = dict(enumerate(split_lines(agent.snapshot.text), 1)) if readable else {}
    # A user who has never written has no row.
    changes = inbox.file_changes(MemoryRecord.objects.filter(pk=memory.pk), RuleAdvice(agent.actor))
    change = next(iter(changes), None)
    net = signoff.net_change(change.memory if change else memory)
    in_file = open_findings.by_risk(agent) if readable and agent.snapshot.has_file else []
    waiting = list(change.findings) if change and change.memory.waiting_since else []
    waiting_keys = {finding.key for finding in waiting}
    new_lines = {row.new_number for row in net.rows if row.kind is RowKind.ADDED}
    elsewhere: list[Finding] = []
    for finding in in_file:
        if finding.key not in waiting_keys:
            # A finding about a new line is decided together with that line.
            is_new = not new_lines.isdisjoint(finding.lines)
            (waiting if is_new else elsewhere).append(finding)
    all_proposals = proposals.of_agent(agent)
    context = {
        "agent": agent,
        "tab": "review",
        "diff": net,
        "change": change,
        "credits": change.writers.credits(net) if change else {},
        "versions": baseline.undecided(memory).reverse()[:_VERSIONS_NAMED],
        "other_files": [
            each for each in open_agents.memories_of(agent) if each.waiting_since and each != memory
        ],
        "waiting_findings": ranked(waiting, open_findings.MOST_LISTED),
        "findings": elsewhere,
        "dismissed": memory.dismissals.count() if memory.pk else 0,
        "secret_waits": FindingKind.SECRET in memory.waiting_kinds,
        "pending": all_proposals.filter(status=ProposalStatus.PENDING)[:_PROPOSALS_SHOWN],
        "decided": all_proposals.exclude(status=ProposalStatus.PENDING)[:_PROPOSALS_SHOWN],
        "threads": comments.threads(agent, before=number_in(request, "before")),
        "line": lines.get(number_in(request, "line")),
        "rejections": paginated(request, rejections.of_agent(agent), _REJECTIONS_ON_A_PAGE),
    }
    return render(request, "review/agent.html", context)


@require_POST
def sign_off(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    entry = cleaned(EntryForm(request.POST))
    choices = [
        signoff.Choice(
            open_agents.at_memory(agent, sent["memory"]),
            sent["since"],
            sent["number"],
            [ALL] if entry["revert_all"] else sent["revert"],
            sent["accepted"],
        )
        for sent in map(cleaned, SignOffForm.for_each_memory(request.POST))
    ]
    if entry["revert_all"]:
        for memory in agent.memories.filter(pk__in=entry["not_shown"]):
            other = open_agents.at_memory(agent, memory.name)
            choices.append(signoff.Choice(other, None, entry["not_shown"][memory.pk], [ALL]))
    if not choices:
        agent.require(Role.REVIEWER)
        raise InvalidInput("The form names no change to decide. Reload the page.")
    try:
        outcomes = signoff.decide(choices, entry["reason"], chosen_sides(request.POST))
    except MergeConflict as conflict:
        return resolver_page.page(request, agent, conflict, "Revert", "After the revert")
    decision_messages.report(request, agent, outcomes)
    return back(request, "inbox")


@require_POST
def revert(request: Request, address: str, number: int) -> HttpResponse:
    agent = opened(request, address)
    try:
        saved = signoff.revert_version(agent, number, sides=chosen_sides(request.POST))
    except MergeConflict as conflict:
        return resolver_page.page(request, agent, conflict, "Revert", f"Before version {number}")
    confirm(
        request,
        saved,
        f"Reverted version {number}.",
        f"The file no longer has the change of version {number}.",
    )
    decision_messages.report_machines(request, [saved.agent])
    return back(request, reverse("review", args=[agent.address]))


@require_POST
def pin(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    sent = cleaned(PinForm(request.POST))
    confirm(request, edits.toggle_pin(agent, sent["number"], sent["version"]), "Changed the pin.")
    return redirect("blame", agent.address)


@require_POST
def move_pins(request: Request, address: str) -> HttpResponse:
    saved = edits.move_pins_to_main(opened(request, address), request.POST.get("version", ""))
    confirm(request, saved, f"Moved the pinned lines to {saved.agent.memory.name}.")
    return redirect("agent", saved.agent.address)


@require_POST
def dismiss(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    open_findings.dismiss(agent, request.POST.get("key", ""))
    messages.success(request, "Dismissed the finding. It comes back only if its text changes.")
    if request.htmx:
        return trigger_client_event(HttpResponse(status=204), "prompt-stale")
    return back(request, reverse("review", args=[agent.address]))


@require_POST
def undo_dismissals(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    open_findings.undo_dismissals(agent)
    messages.success(request, "The dismissed findings are shown again.")
    return redirect("review", agent.address)


@require_POST
def forget_rejection(request: Request, address: str, rejection_id: int) -> HttpResponse:
    agent = opened(request, address)
    rejections.forget(agent, rejection_id)
    messages.success(request, "That write is allowed again, and will not be flagged.")
    return redirect("review", agent.address)
