"""The people who can sign in, and one's own account."""

from django.contrib import auth, messages
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST

from memory.services import people
from memory.web.http import Request, actor


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def listing(request: Request) -> HttpResponse:
    inviting = request.method == "POST"
    return _render(
        request, people.invite(actor(request), request.POST.get("username", "")) if inviting else ""
    )


@never_cache
@require_POST
def reset(request: Request, user_id: int) -> HttpResponse:
    return _render(request, people.reset_link(actor(request), user_id))


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def account(request: Request) -> HttpResponse:
    kind = PasswordChangeForm if request.user.has_usable_password() else SetPasswordForm
    form = kind(request.user, request.POST or None)
    if not form.is_valid():
        return render(request, "people/account.html", {"form": form})
    auth.update_session_auth_hash(request, form.save())
    messages.success(request, "Your password is set. Your other logins have ended.")
    return redirect("account")


def _render(request: Request, token: str) -> HttpResponse:
    context = {
        "people": people.everyone(actor(request)),
        "link": token and request.build_absolute_uri(reverse("join", query={"token": token})),
        "link_days": people.LINK_DAYS,
    }
    return render(request, "people/list.html", context)
