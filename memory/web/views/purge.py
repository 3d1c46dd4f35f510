"""Purging a text, and the list of past purges."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from memory.core.errors import InvalidInput
from memory.services import access
from memory.services.oversight import purges, vacuum
from memory.web import idempotency
from memory.web.http import Request, actor, opened

PAGE_SIZE = 50


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: Request) -> HttpResponse:
    if request.method != "POST":
        return _render(request)
    if "finish" in request.POST:
        if purges.compact(actor(request)):
            messages.success(request, "The database's files no longer have the text.")
        else:
            messages.warning(request, vacuum.obstacle())
        return redirect("purge")
    phrase = request.POST.get("phrase", "")
    try:
        # A purge cannot be undone, so a text that was edited in the preview is previewed again.
        if "preview" in request.POST or request.POST.get("previewed", phrase) != phrase:
            return idempotency.nothing_done(_render(request, preview=purges.preview(actor(request), phrase)))
        done = purges.purge(actor(request), phrase)
    except InvalidInput as error:
        return _render(request, error.status, error=error, phrase=phrase)
    if not purges.PurgeState.of(done).complete:
        messages.warning(request, "The purge is incomplete. The list says what remains.")
    elif not done.found_anything:
        messages.warning(
            request, "Nothing had that text, so nothing changed. The text cannot be written from now on."
        )
    else:
        messages.success(request, "The text is purged.")
    return redirect("purge")


@require_safe
def of_finding(request: Request, address: str, key: str) -> HttpResponse:
    access.require_admin(actor(request))
    secret = purges.secret_behind(opened(request, address), key)
    return _render(request, preview=purges.preview(actor(request), secret))


@require_POST
def allow_again(request: Request, purge_id: int) -> HttpResponse:
    purges.allow_again(actor(request), purge_id)
    messages.success(request, "The text may be written again.")
    return redirect("purge")


def _render(request: Request, status: int = 200, **context: object) -> HttpResponse:
    context["outcomes"] = [purges.PurgeState.of(each) for each in purges.past(actor(request))[:PAGE_SIZE]]
    return render(request, "oversight/purge.html", context, status=status)
