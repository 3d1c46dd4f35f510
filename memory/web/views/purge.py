"""Purging a text, and the list of past purges."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from memory.core.errors import InvalidInput
from memory.services import access
from memory.services.oversight import purging
from memory.web.http import Request, actor, opened

PAGE_SIZE = 50


@never_cache
@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: Request) -> HttpResponse:
    if request.method != "POST":
        return _render(request)
    if "finish" in request.POST:
        return _ended(request, complete=purging.compact(actor(request)))
    phrase = request.POST.get("phrase", "")
    try:
        if "preview" in request.POST:
            return _render(request, preview=purging.preview(actor(request), phrase))
        done = purging.purge(actor(request), phrase)
    except InvalidInput as error:
        return _render(request, error.status, error=error, phrase=phrase)
    return _ended(request, complete=done.compacted and not done.problems, found=bool(done.files or done.rows))


@never_cache
@require_safe
def of_finding(request: Request, address: str, key: str) -> HttpResponse:
    access.require_admin(actor(request))
    secret = purging.secret_behind(opened(request, address), key)
    return _render(request, preview=purging.preview(actor(request), secret))


@require_POST
def allow_again(request: Request, purge_id: int) -> HttpResponse:
    purging.allow_again(actor(request), purge_id)
    messages.success(request, "The text may be written again.")
    return redirect("purge")


def _ended(request: Request, *, complete: bool, found: bool = True) -> HttpResponse:
    if not complete:
        messages.warning(request, "The purge is incomplete.")
    elif not found:
        messages.warning(request, "Nothing had that text, so nothing changed. It is refused from now on.")
    else:
        messages.success(request, "Purged.")
    return redirect("purge")


def _render(request: Request, status: int = 200, **context: object) -> HttpResponse:
    context["purges"] = purging.past(actor(request))[:PAGE_SIZE]
    return render(request, "oversight/purge.html", context, status=status)
