"""The signed-in person's own password and access tokens."""

from django.contrib import auth, messages
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST

from memory.services import access
from memory.services.accounts import access_tokens, people
from memory.web import idempotency
from memory.web.forms.people import TokenForm
from memory.web.http import Request, actor, cleaned
from memory.web.views import sso

_TOKENS_LISTED = 500


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: Request) -> HttpResponse:
    if request.method == "POST":
        people.refuse_password_for(request.user)
    kind = PasswordChangeForm if request.user.has_usable_password() else SetPasswordForm
    form = kind(request.user, request.POST or None)
    if not form.is_valid():
        context = {
            "form": form,
            "grants": access.grants_of(request.user),
            "uses_provider": people.uses_provider(request.user),
            "linking_address": sso.linking_address(request),
        }
        return idempotency.nothing_done(render(request, "people/account.html", context))
    auth.update_session_auth_hash(request, form.save())
    messages.success(request, "Your password is set. Your other logins have ended.")
    return redirect("account")


@require_http_methods(["GET", "HEAD", "POST"])
def tokens(request: Request) -> HttpResponse:
    secret = ""
    if request.method == "POST":
        secret = access_tokens.create_personal(actor(request), **cleaned(TokenForm(request.POST)))
    newest = access_tokens.manageable(actor(request)).reverse()[:_TOKENS_LISTED]
    return render(request, "people/tokens.html", {"secret": secret, "tokens": newest})


@require_POST
def revoke_token(request: Request, token_id: int) -> HttpResponse:
    messages.success(request, f"Revoked {access_tokens.revoke(actor(request), str(token_id))}.")
    return redirect("tokens")
