"""Signing in with a password or a link, and setting a password by a link."""

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import SetPasswordForm
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from memory.core.errors import WunderlandError
from memory.models import Purpose
from memory.services.accounts import people, signin
from memory.web import form_recovery, idempotency
from memory.web.forms.people import LoginForm
from memory.web.http import Request, back, cleaned, sign_in


@login_not_required
@sensitive_post_parameters()
@require_http_methods(["GET", "POST"])
def login(request: Request) -> HttpResponse:
    form = form_recovery.unsealed(request.POST.get("kept", ""))
    try:
        if request.method == "POST":
            given = cleaned(LoginForm(request.POST))
            sign_in(request, people.check_password(**given, address=request.META["REMOTE_ADDR"]))
        elif token := request.GET.get("token"):
            sign_in(request, signin.redeem(token))
    except WunderlandError as error:
        if not request.user.is_authenticated:
            status = 429 if error.status == 429 else 403
            return render(request, "login.html", {"error": error, "kept": form}, status=status)
    if not request.user.is_authenticated:
        return render(request, "login.html")
    if form:
        context = {
            "title": "You are signed in again",
            "message": "The form has not been sent yet.",
            "kept": form,
        }
        return idempotency.nothing_done(render(request, "error.html", context))
    # A double click must sign in twice, since the browser discards the first response and its cookie.
    return idempotency.nothing_done(back(request, "fleet"))


@login_not_required
@sensitive_post_parameters()
@require_http_methods(["GET", "POST"])
def join(request: Request) -> HttpResponse:
    """The page that an invitation or a password reset link opens."""
    token = request.GET.get("token", "")
    form = SetPasswordForm(signin.link_for(token, Purpose.PASSWORD).user, request.POST or None)
    if not form.is_valid():
        return idempotency.nothing_done(render(request, "people/join.html", {"form": form}))
    sign_in(request, people.set_password_by_link(token, form.cleaned_data["new_password1"]))
    messages.success(request, "Your password is set, and you are signed in.")
    return redirect("fleet")
