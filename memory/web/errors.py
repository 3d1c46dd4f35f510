"""Turns an error into a page, into JSON for the API, or into plain text for htmx to show as a toast."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from memory.core.errors import Ambiguous, HttpRefusal, InvalidInput, Outdated, WunderlandError, failure
from memory.web import form_recovery

_TITLES = {403: "Not allowed", 404: "Not found", 413: "Too large", 503: "Try again"}


class NeedsConfirming(InvalidInput):
    """Asks for confirmation. The error page offers the form again, with these fields added."""

    def __init__(self, message: str, fields: dict[str, str]) -> None:
        super().__init__(message)
        self.fields = fields


def is_htmx(request: HttpRequest) -> bool:
    """Unlike `request.htmx`, this also works before django-htmx's middleware has run."""
    return "HX-Request" in request.headers


def respond(
    request: HttpRequest, message: str, status: int, *, cause: WunderlandError | None = None
) -> HttpResponse:
    """The type of `cause` decides what the page offers, such as a list of choices or a confirmation."""
    if request.path.startswith("/api/"):
        return JsonResponse(failure(HttpRefusal(message, status)), status=status)
    if is_htmx(request):
        return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
    confirming = cause.fields if isinstance(cause, NeedsConfirming) else None
    context: dict[str, object] = {
        "title": _TITLES.get(status, "That did not work"),
        "message": message,
        "choices": cause.choices if isinstance(cause, Ambiguous) else None,
        "outdated": isinstance(cause, Outdated),
        "kept": None if status == 413 else form_recovery.of(request, confirming),
    }
    if status >= 500:  # skip the context processors, since the database may be down
        context["request"] = request
        return HttpResponse(render_to_string("error.html", context), status=status)
    return render(request, "error.html", context, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "The request was refused. If you use another host name, add it to WUNDERLAND_ALLOWED_HOSTS."
    return respond(request, message, 400)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    fix = (
        "Send it again from here."
        if form_recovery.of(request) and not is_htmx(request)
        else "Reload its page and try again."
    )
    return respond(
        request, f"The form could not be verified, perhaps because you have signed in again. {fix}", 403
    )


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return respond(request, "There is no page at this address.", 404)


def server_error(request: HttpRequest) -> HttpResponse:
    return respond(request, "The server failed. Its log has the details.", 500)
