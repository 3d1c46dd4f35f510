"""The people who can sign in, and one's own account."""

from django.contrib import auth, messages
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpResponse
from django.http.request import split_domain_port
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST

from memory.models import Role
from memory.services import access
from memory.services.accounts import access_tokens, people, roles
from memory.services.agents import opening
from memory.services.operations import exposure
from memory.web.forms.people import GrantForm, GroupsForm, InviteForm, TokenForm
from memory.web.http import Request, actor, cleaned


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def listing(request: Request) -> HttpResponse:
    if request.method != "POST":
        return _render(request)
    sent = cleaned(InviteForm(request.POST))
    return _render(request, people.invite(actor(request), **sent), sent["username"])


@require_POST
def set_groups(request: Request, user_id: int) -> HttpResponse:
    roles.set_groups(actor(request), user_id, cleaned(GroupsForm(request.POST))["groups"])
    return _done(request, "Saved the groups.")


@require_POST
def set_active(request: Request, user_id: int) -> HttpResponse:
    active = "active" in request.POST
    user = roles.set_active(actor(request), user_id, active)
    return _done(
        request, f"{user} can sign in again." if active else f"The logins and tokens of {user} have ended."
    )


@require_POST
def grant(request: Request) -> HttpResponse:
    access.require_admin(actor(request))  # before the form, whose errors say who exists
    sent = cleaned(GrantForm(request.POST))
    record = opening.open_agent(sent["agent"], actor(request)).record if sent["agent"] else None
    roles.grant(actor(request), sent["holder"], sent["role"], agent=record, label=sent["label"])
    return _done(request, "Gave the role.")


@require_POST
def withdraw(request: Request, grant_id: int) -> HttpResponse:
    roles.withdraw(actor(request), grant_id)
    return _done(request, "Took the role away.")


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def personal_tokens(request: Request) -> HttpResponse:
    creating = request.method == "POST"
    secret = (
        access_tokens.create_personal(actor(request), **cleaned(TokenForm(request.POST))) if creating else ""
    )
    return render(
        request,
        "people/tokens.html",
        {"secret": secret, "tokens": access_tokens.manageable(actor(request)).reverse()[:500]},
    )


@require_POST
def revoke_token(request: Request, token_id: int) -> HttpResponse:
    messages.success(request, f"Revoked {access_tokens.revoke(actor(request), str(token_id))}.")
    return redirect("tokens")


@never_cache
@require_POST
def reset(request: Request, user_id: int) -> HttpResponse:
    token = people.reset_link(actor(request), user_id)
    return _render(request, token, people.find(actor(request), user_id).username)


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def account(request: Request) -> HttpResponse:
    kind = PasswordChangeForm if request.user.has_usable_password() else SetPasswordForm
    form = kind(request.user, request.POST or None)
    if not form.is_valid():
        return render(
            request, "people/account.html", {"form": form, "grants": access.grants_of(request.user)}
        )
    auth.update_session_auth_hash(request, form.save())
    messages.success(request, "Your password is set. Your other logins have ended.")
    return redirect("account")


def _done(request: Request, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect("people")


def _render(request: Request, token: str = "", recipient: str = "") -> HttpResponse:
    context = {
        "people": people.everyone(actor(request)),
        "link": token and request.build_absolute_uri(reverse("join", query={"token": token})),
        "link_title": f"Send this link to {recipient}.",
        "local_only": not exposure.is_exposed(split_domain_port(request.get_host())[0].strip("[]")),
        "grants": roles.grants(actor(request)),
        "groups": roles.groups(actor(request)),
        "roles": list(Role),
        "link_terms": f"It works once, within {people.LINK_DAYS} days, and is not shown again.",
    }
    return render(request, "people/list.html", context)
