"""Tidying up with the team's own model, on request or weekly for agents with certain labels."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from memory.services.tidying import model_runs, weekly
from memory.web.http import Request, actor, opened


@require_POST
def start(request: Request, address: str) -> HttpResponse:
    model_runs.start(opened(request, address), request.POST.get("version", ""))
    return redirect("tidy", address)


@require_safe
def progress(request: Request, address: str) -> HttpResponse:
    run = model_runs.latest(opened(request, address))
    if not request.htmx:
        return redirect("tidy", address)
    if run is None or not run.is_running:
        return HttpResponseClientRefresh()
    return render(request, "agent/tidy_model.html#progress", {"run": run})


@require_POST
def cancel(request: Request, address: str) -> HttpResponse:
    if not model_runs.cancel(opened(request, address)):
        messages.warning(request, "The tidy-up had already ended.")
    return redirect("tidy", address)


@require_POST
def set_weekly_labels(request: Request) -> HttpResponse:
    names = request.POST.getlist("weekly")
    weekly.set_labels(actor(request), names)
    done = (
        f"Agents labelled {' or '.join(names)} are tidied each week."
        if names
        else "No agent is tidied weekly."
    )
    messages.success(request, done)
    return redirect("overview")
