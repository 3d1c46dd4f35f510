"""Purging a text, and the list of past purges."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from memory.services import (
    purging,
)
from memory.web.http import Request, actor

PAGE_SIZE = 50


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: Request) -> HttpResponse:
    if request.method != "POST":
        return render(request, "oversight/purge.html", {"purges": purging.past(actor(request))[:PAGE_SIZE]})
    if "finish" in request.POST:
        complete = purging.compact(actor(request))
    else:
        done = purging.purge(actor(request), request.POST.get("phrase", ""))
        complete = done.compacted and not done.problems
    if complete:
        messages.success(request, "Purged.")
    else:
        messages.warning(request, "The purge is incomplete.")
    return redirect("purge")
