"""What the views share about requests and responses."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, QueryDict
from django_htmx.middleware import HtmxDetails

from memory.core.errors import InvalidInput
from memory.core.tools.workspace import Status
from memory.models import Source, User
from memory.services.access import Actor
from memory.services.writing import Saved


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
    done = "Nothing changed." if saved.status is Status.UNCHANGED else done
    level = messages.WARNING if saved.cut.truncated else messages.SUCCESS
    messages.add_message(request, level, " ".join([done, *saved.notes]))
