"""Middleware for the pages: the size limit, cache headers, toasts, the sign-in check and error pages."""

from collections.abc import Callable

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import trigger_client_event

from memory.core.errors import RETRY_SECONDS, Unavailable, WunderlandError
from memory.services import database
from memory.web import errors, form_recovery

Handler = Callable[[HttpRequest], HttpResponse]


def limit_request_size(get_response: Handler) -> Handler:
    """Check Content-Length before the body is read. Django's own limit does not count uploads."""

    def middleware(request: HttpRequest) -> HttpResponse:
        length = request.headers.get("Content-Length", "")
        if length.isdecimal() and int(length) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            return errors.respond(request, "A memory is limited to 1 MiB. Shorten it.", 413)
        return get_response(request)

    return middleware


def never_store_pages(get_response: Handler) -> Handler:
    """Forbid caching of pages, or Back would show them after an erasure, a purge or signing out."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.get("Content-Type", "").startswith("text/html"):
            add_never_cache_headers(response)
        return response

    return middleware


def messages_as_toasts(get_response: Handler) -> Handler:
    """A fragment has no place for Django's messages, so send them in a header."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if errors.is_htmx(request) and request.method == "POST" and response.status_code in (200, 204):
            toasts = [{"text": str(each), "level": each.level_tag} for each in messages.get_messages(request)]
            if toasts:
                trigger_client_event(response, "toasts", {"toasts": toasts})
        return response

    return middleware


class SignInRequired(LoginRequiredMiddleware):
    def handle_no_permission(  # type: ignore[override]
        self, request: HttpRequest, view_func: Callable[..., HttpResponseBase]
    ) -> HttpResponse:
        if errors.is_htmx(request):  # a redirect would put the login page in place of a fragment
            message = (
                "You are signed out. Open a sign-in link in another tab, then try again. Your text is kept."
            )
            return errors.respond(request, message, 401)
        if request.method != "POST":
            return super().handle_no_permission(request, view_func)
        form = form_recovery.of(request)
        if form is None or not form.fields:
            return redirect_to_login(form_recovery.page_of(request))
        return render(request, "login.html", {"kept": form}, status=401)  # a redirect would lose the form


class ApplicationErrors(MiddlewareMixin):
    """Turns the application's errors and database faults into responses, for every page."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if database.is_fault(exception):
            exception = database.unavailable(exception)
        if not isinstance(exception, WunderlandError):
            return None
        return errors.respond(request, str(exception), exception.status, cause=exception)

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if response.status_code == Unavailable.status:  # some views show the error on their own page
            response.setdefault("Retry-After", str(RETRY_SECONDS))
        return response
