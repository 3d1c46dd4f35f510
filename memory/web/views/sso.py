"""Signing in through an OpenID Connect provider. Authlib is optional, so it is imported on first use."""

from datetime import timedelta

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac
from django.views.decorators.http import require_GET

from memory.core.errors import Forbidden, WunderlandError
from memory.services.accounts import sso_identities
from memory.web.http import Request, is_on_this_site, sign_in


@login_not_required
@require_GET
def start(request: Request) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    from memory.web import oidc

    wanted = request.GET.get("next", "")
    intent: dict[str, object] = {"next": wanted if is_on_this_site(wanted) else reverse("fleet")}
    try:
        if "link" in request.GET:
            if not (
                request.user.is_authenticated and constant_time_compare(request.GET["link"], _proof(request))
            ):
                raise Forbidden("That link is from another login. Open your account's page, and try again.")
            intent = {"next": reverse("account"), "link": request.user.pk}
        return oidc.begin(request, intent)
    except WunderlandError as error:
        return _refused(request, error)


@login_not_required
@require_GET
def callback(request: Request) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    from memory.web import oidc

    try:
        claims, intent = oidc.finish(request)
        if "link" not in intent:
            sign_in(request, sso_identities.sign_in(claims))
        elif intent["link"] == request.user.pk:
            sso_identities.link(request.user, claims)
            auth.update_session_auth_hash(request, request.user)
            messages.success(request, "You now sign in through the provider. Your other logins have ended.")
        else:
            raise Forbidden("You were signed out meanwhile. Sign in, and link your account again.")
    except WunderlandError as error:
        return _refused(request, error)
    # Changes at the provider reach us only at a sign-in, so a login must not last long.
    request.session.set_expiry(timedelta(hours=settings.OIDC_LOGIN_HOURS))
    return redirect(intent["next"])


def linking_address(request: Request) -> str:
    """Linking starts from a link, since our content security policy stops a form leading to other sites."""
    return reverse("oidc-start", query={"link": _proof(request)})


def _proof(request: Request) -> str:
    """A value that another site cannot know, so that it cannot start the linking."""
    return salted_hmac("linking", request.session.session_key or "", algorithm="sha256").hexdigest()


def _refused(request: Request, error: WunderlandError) -> HttpResponse:
    if request.user.is_authenticated:
        raise error
    return render(request, "login.html", {"error": error}, status=error.status)
