"""The inbox."""

from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from memory.core.messages import plural
from memory.services.agents import fleet
from memory.services.review import inbox, routine_users
from memory.services.review.entries import Entry
from memory.web.forms.fleet import RoutineUsersForm, SelectionForm
from memory.web.forms.review import BulkApprovalForm
from memory.web.http import Request, actor, back, cleaned, opened

PAGE_SIZE = 50


@require_safe
def page(request: Request) -> HttpResponse:
    indexing = fleet.catch_up(actor(request))
    chosen = {name: request.GET.get(name, "") for name in ("owner", "label", "users_of")}
    queue = inbox.Inbox(actor(request), **chosen)
    entries: Page[Entry] = Paginator(queue, PAGE_SIZE).get_page(request.GET.get("page"))  # type: ignore[arg-type]
    context = {
        "page": entries,
        "may_sign_off": any(entry.may_review and entry.changes for entry in entries),
        "may_approve": any(entry.may_review and entry.proposal and entry.routine for entry in entries),
        "replies": queue.replies()[:PAGE_SIZE],
        "decided": inbox.own_proposals(actor(request))[:5],
        "chosen": chosen,
        "indexing": indexing,
        **fleet.owners_and_labels(actor(request)),
    }
    return render(request, "review/inbox.html", context)


@require_POST
def sign_off(request: Request) -> HttpResponse:
    proposals = cleaned(BulkApprovalForm(request.POST))["proposal"]
    if "seen" in request.POST or not proposals:
        seen = cleaned(SelectionForm(request.POST))["seen"]
        signed_off = inbox.sign_off_many(actor(request), seen)
        messages.success(
            request, f"Signed off {plural(signed_off, 'user' if request.POST.get('users_of') else 'agent')}."
        )
    if proposals:
        approved, refusals = inbox.approve_many(actor(request), proposals)
        level = messages.WARNING if refusals else messages.SUCCESS
        messages.add_message(
            request, level, " ".join([f"Approved {plural(approved, 'proposal')}.", *refusals[:5]])
        )
    return back(request, "inbox")


@require_POST
def sign_off_users(request: Request, address: str) -> HttpResponse:
    count = routine_users.sign_off(
        opened(request, address), cleaned(RoutineUsersForm(request.POST))["newest"]
    )
    messages.success(request, f"Signed off the routine changes of {plural(count, 'user')}.")
    return back(request, "inbox")
