"""The inbox, and its count in the navigation."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.functional import SimpleLazyObject
from django.views.decorators.http import require_POST, require_safe

from memory.core.text import plural
from memory.models import Source, User
from memory.services import access, fleet, inbox
from memory.services.access import Actor
from memory.web.forms import SelectionForm
from memory.web.http import Request, actor, back, cleaned

PAGE_SIZE = 50


def navigation(request: HttpRequest) -> dict[str, object]:
    """A context processor. Its values are lazy, so that a fragment pays nothing for them."""
    user = getattr(request, "user", None)
    if not isinstance(user, User):
        return {}
    person = Actor.person(user, Source.BROWSER)
    return {
        "inbox_tally": SimpleLazyObject(lambda: inbox.Inbox(person).tally()),
        "is_admin": SimpleLazyObject(lambda: access.is_admin(person)),
    }


@require_safe
def page(request: Request) -> HttpResponse:
    indexing = fleet.catch_up(actor(request))
    chosen = {name: request.GET.get(name, "") for name in ("owner", "label")}
    queue = inbox.Inbox(actor(request), **chosen)
    context: dict[str, object] = {
        "page": Paginator(queue, PAGE_SIZE).get_page(request.GET.get("page")),  # type: ignore[arg-type]
        "replies": queue.replies()[:PAGE_SIZE],
        "chosen": chosen,
        "indexing": indexing,
        **fleet.owners_and_labels(actor(request)),
    }
    return render(request, "review/inbox.html", context)


@require_POST
def sign_off(request: Request) -> HttpResponse:
    count = inbox.sign_off_many(actor(request), cleaned(SelectionForm(request.POST))["seen"])
    messages.success(request, f"Signed off {plural(count, 'agent')}.")
    return back(request, "inbox")
