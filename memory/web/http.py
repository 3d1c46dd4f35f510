"""Helpers that the views share, for reading requests and building responses."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import auth, messages
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, QueryDict
from django.http.request import split_domain_port
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.middleware import HtmxDetails

from memory.core.errors import InvalidInput
from memory.core.writes.result import WriteStatus, Written
from memory.models import Source, User
from memory.services.access import Actor, OpenAgent
from memory.services.agents import open_agents


class Request(HttpRequest):
    """A request with the attributes that the middleware adds."""

    htmx: HtmxDetails
    user: User


def actor(request: Request) -> Actor:
    return Actor.person(request.user, Source.BROWSER)


def sign_in(request: Request, user: User) -> None:
    auth.login(request, user, backend="django.contrib.auth.backends.ModelBackend")


def opened(request: Request, address: str) -> OpenAgent:
    """Open the agent that a page's path names, at the memory or user that the path names."""
    agent_id, _, memory = address.partition("/memories/")
    agent_id, _, user = agent_id.partition("/users/")
    agent = open_agents.open_agent(agent_id, actor(request), memory)
    return open_agents.at_numbered_user(agent, int(user)) if user else agent


def server_url(request: HttpRequest) -> str:
    """The address at which the browser reached this server, with no final slash."""
    return request.build_absolute_uri("/").rstrip("/")


def host_name(request: HttpRequest) -> str:
    """The request's host, without its port or the brackets of an IPv6 address."""
    return split_domain_port(request.get_host())[0].strip("[]")


def parameters(request: Request) -> QueryDict:
    """The GET and POST parameters together. If a name is in both, the POST value is used."""
    merged = request.GET.copy()
    merged.update(request.POST)
    return merged


def cleaned(form: forms.Form) -> dict[str, Any]:
    """A form's values. An invalid form raises, so use this only where the page shows no field errors."""
    if not form.is_valid():
        name, errors = next(iter(form.errors.items()))
        raise InvalidInput(f"{form[name].label}: {errors[0]}")
    return form.cleaned_data


def confirm(request: Request, written: Written, done: str, unchanged: str = "Nothing changed.") -> None:
    """Add the message for a write. `done` is used only if the write changed the file."""
    done = {WriteStatus.UNCHANGED: unchanged, WriteStatus.PENDING: "Proposed."}.get(written.status, done)
    report(request, done, written.notes)


def report(request: Request, done: str, warnings: Sequence[str]) -> None:
    level = messages.WARNING if warnings else messages.SUCCESS
    messages.add_message(request, level, " ".join([done, *warnings]))


def back(request: Request, default: str) -> HttpResponse:
    return redirect(next_page(request, default))


def next_page(request: Request, default: str) -> str:
    """The page that the form names in `next`, if it is on this site."""
    wanted = request.POST.get("next", "")
    return wanted if is_on_this_site(wanted) else default


def is_on_this_site(address: str) -> bool:
    return (
        address.startswith("/") and address.isprintable() and url_has_allowed_host_and_scheme(address, None)
    )


def paginated(request: Request, items: Any, size: int) -> "Page[Any]":
    """The page of `items` that the query asks for."""
    return Paginator(items, size).get_page(request.GET.get("page"))


def number_in(request: HttpRequest, name: str) -> int:
    """A number in the query, or 0 if there is none."""
    asked = request.GET.get(name, "")
    return int(asked) if asked.isdecimal() and len(asked) < 19 else 0
