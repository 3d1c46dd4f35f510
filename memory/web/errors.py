"""Errors as pages, or as one sentence for a script to show."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from memory.core.errors import HttpRefusal, failure

_TITLES = {400: "That did not work", 403: "Not allowed", 404: "Not found", 413: "Too large", 503: "Try again"}


def is_script(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def respond(
    request: HttpRequest, message: str, status: int, choices: list[str] | None = None
) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse(failure(HttpRefusal(message, status)), status=status)
    if is_script(request):
        return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
    context = {"title": _TITLES.get(status, "That did not work"), "message": message, "choices": choices}
    if status >= 500:  # without the request, whose user may need a database that is down
        return HttpResponse(render_to_string("error.html", context), status=status)
    return render(request, "error.html", context, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "The request was refused. If you use another host name, add it to WUNDERLAND_ALLOWED_HOSTS."
    return respond(request, message, 400)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return respond(request, "The form could not be verified. Reload its page and try again.", 403)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return respond(request, "There is no page at this address.", 404)


def server_error(request: HttpRequest) -> HttpResponse:
    return respond(request, "The server failed. Its log has the details.", 500)
