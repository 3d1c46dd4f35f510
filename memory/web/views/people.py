"""The people who can sign in, with their groups and roles."""

from collections import defaultdict
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from memory.core.errors import WunderlandError
from memory.core.messages import plural
from memory.models import AgentRecord, Purpose, Role, User
from memory.services import access
from memory.services.accounts import access_tokens, grants, people, roles, signin
from memory.services.agents import agent_settings, fleet, open_agents
from memory.services.operations import exposure
from memory.web import typo_check
from memory.web.forms.fields import split_commas
from memory.web.forms.people import GrantForm, GroupsForm, InviteForm
from memory.web.http import Request, actor, cleaned, host_name

_AGENTS_OFFERED = 200


@require_http_methods(["GET", "HEAD", "POST"])
def listing(request: Request) -> HttpResponse:
    if request.method != "POST":
        return render(request, "people/list.html", _context(request))
    access.require_admin(actor(request))
    try:
        sent = cleaned(InviteForm(request.POST))
        agent, label = _scope(request, sent) if sent["role"] else (None, "")
        token = people.invite(actor(request), sent["username"], sent["role"], agent=agent, label=label)
    except WunderlandError as error:
        return _refused(request, "invitation", error)
    return _with_link(request, token, signin.link_for(token, Purpose.PASSWORD).user)


@require_POST
def set_groups(request: Request, user_id: int) -> HttpResponse:
    known = [group.name for group in roles.groups(actor(request))]
    names = cleaned(GroupsForm(request.POST))["groups"]
    typo_check.check(request, "group", names, known)
    if "shown" in request.POST:
        roles.edit_groups(actor(request), user_id, split_commas(request.POST["shown"]), names)
    else:
        roles.set_groups(actor(request), user_id, names)
    return _done(request, "Saved the groups.")


@require_POST
def set_active(request: Request, user_id: int) -> HttpResponse:
    active = "active" in request.POST
    user = roles.set_active(actor(request), user_id, active)
    if active:
        return _done(request, f"{user} can sign in again.")
    ended = f"The logins and personal tokens of {user} have ended."
    if left := access_tokens.left_by_the_deactivated(actor(request)).filter(made_by=user).count():
        messages.warning(request, f"{ended} Still working: {plural(left, 'agent token')} that they made.")
        return redirect("people")
    return _done(request, ended)


@require_POST
def revoke_left_tokens(request: Request, user_id: int) -> HttpResponse:
    count = access_tokens.revoke_left_by(actor(request), user_id)
    return _done(request, f"Revoked {plural(count, 'token')}.")


@require_POST
def grant(request: Request) -> HttpResponse:
    access.require_admin(actor(request))  # checked first, since the form's errors reveal who exists
    try:
        sent = cleaned(GrantForm(request.POST))
        agent, label = _scope(request, sent)
        given = grants.give(actor(request), sent["holder"], sent["role"], agent=agent, label=label)
    except WunderlandError as error:
        return _refused(request, "granting", error)
    return _done(request, f"Gave the role: {given}.")


@require_POST
def withdraw(request: Request, grant_id: int) -> HttpResponse:
    grants.withdraw(actor(request), grant_id)
    return _done(request, "Removed the role.")


@require_POST
def reset(request: Request, user_id: int) -> HttpResponse:
    token = people.reset_link(actor(request), user_id)
    return _with_link(request, token, people.find(actor(request), user_id))


def _scope(request: Request, sent: dict[str, Any]) -> tuple[AgentRecord | None, str]:
    """The agent or the label that a `RoleScopeForm` names."""
    if sent["label"]:
        typo_check.check(request, "label", [sent["label"]], agent_settings.labels_in_use(actor(request)))
    record = open_agents.open_agent(sent["agent"], actor(request)).record if sent["agent"] else None
    return record, sent["label"]


def _done(request: Request, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect("people")


def _refused(request: Request, form: str, error: WunderlandError) -> HttpResponse:
    """Show the page again with that form filled in, since the error page would lose its choices."""
    context = {form: {"sent": request.POST, "error": error}}
    return render(request, "people/list.html", _context(request) | context, status=error.status)


def _with_link(request: Request, token: str, recipient: User) -> HttpResponse:
    held = access.describe_roles(recipient)
    context = {
        "link": request.build_absolute_uri(reverse("join", query={"token": token})),
        "link_title": f"Send this link to {recipient}, who {f'is {held}' if held else 'has no role yet'}.",
        "link_terms": f"It works once, within {people.LINK_DAYS} days, and is not shown again.",
        "local_only": not exposure.is_exposed(host_name(request)),
    }
    return render(request, "people/list.html", _context(request) | context)


def _context(request: Request) -> dict[str, object]:
    given = grants.given(actor(request))
    by_holder = defaultdict(list)
    for each in given:
        by_holder[each.user or each.group].append(each)
    with_roles = []
    for person in people.everyone(actor(request)):
        through_groups = [each for group in person.groups.all() for each in by_holder[group]]
        with_roles.append((person, by_holder[person] + through_groups))
    return {
        "people": with_roles,
        "grants": given,
        "labels": agent_settings.labels_in_use(actor(request)),
        "agents": fleet.listing(actor(request), order=fleet.Order.CHANGED)[:_AGENTS_OFFERED],
        "left_tokens": access_tokens.left_by_the_deactivated(actor(request)).order_by("made_by", "pk"),
        "groups": roles.groups(actor(request)),
        "roles": list(Role),
    }
