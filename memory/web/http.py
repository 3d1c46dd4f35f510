"""What the views share about requests and responses."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.middleware import HtmxDetails

from memory.core.errors import InvalidInput
from memory.core.tools.workspace import Status
from memory.models import Source, User
from memory.services.access import Actor
from memory.services.writes.writing import Saved


class Request(HttpRequest):
    """A request as it is once the middleware has let it through."""

    htmx: HtmxDetails
    user: User


def actor(request: Request) -> Actor:
    return Actor.person(request.user, Source.BROWSER)


def parameters(request: Request) -> QueryDict:
    """The query and the form together. The form wins."""
    merged = request.GET.copy()
    merged.update(request.POST)
    return merged


def cleaned(form: forms.Form) -> dict[str, Any]:
    """A form's values, for a form that has no place of its own to show errors."""
    if not form.is_valid():
        name, errors = next(iter(form.errors.items()))
        raise InvalidInput(f"{form[name].label}: {errors[0]}")
    return form.cleaned_data


def confirm(request: Request, saved: Saved, done: str) -> None:
    done = {Status.UNCHANGED: "Nothing changed.", Status.PENDING: "Proposed."}.get(saved.status, done)
    level = messages.WARNING if saved.notes else messages.SUCCESS
    messages.add_message(request, level, " ".join([done, *saved.notes]))


def back(request: Request, default: str) -> HttpResponse:
    """To the page that the form names in `next`, if that is one of ours."""
    wanted = request.POST.get("next", "")
    return redirect(
        wanted if wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None) else default
    )
