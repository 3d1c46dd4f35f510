"""The inbox."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from memory.core.messages import plural
from memory.models import Role
from memory.services.agents import fleet
from memory.services.index import scan
from memory.services.review import bulk, inbox
from memory.services.sessions import page_stamp
from memory.web import poll_ticket
from memory.web.forms.fleet import SelectionForm
from memory.web.forms.review import BulkApprovalForm, NewsForm
from memory.web.http import Request, actor, back, cleaned, paginated, report

PAGE_SIZE = 50
_MOST_NAMED = 5


@require_safe
def page(request: Request) -> HttpResponse:
    indexing = fleet.catch_up(actor(request))
    loaded_at = inbox.Moment.now()
    chosen = _filters(request)
    queue = inbox.Inbox(actor(request), _role(request), **chosen)
    entries = paginated(request, queue, PAGE_SIZE)
    selectable = [entry for entry in entries if entry.is_selectable]
    context = {
        "page": entries,
        "may_sign_off": any(entry.changes for entry in selectable),
        "may_approve": any(entry.proposal for entry in selectable),
        "has_routine": any(entry.routine for entry in selectable),
        "for_others": inbox.Inbox(actor(request), Role.VIEWER, **chosen).count() - entries.paginator.count,
        "replies": queue.replies()[:PAGE_SIZE],
        "decided": inbox.own_proposals(actor(request))[:5],
        "chosen": chosen,
        "indexing": indexing,
        "loaded_at": loaded_at,
        **fleet.owners_and_labels(actor(request)),
    }
    return render(request, "review/inbox.html", context)


@require_safe
def news(request: Request) -> HttpResponse:
    """Count the entries that are new since the page was loaded. Answers 204 if it shows that count."""
    asked = cleaned(NewsForm(request.GET))
    scan.index_stale()
    stamp = page_stamp.of_agents()
    count = inbox.Inbox(actor(request), _role(request), **_filters(request)).count_since(asked["after"])
    if count == (asked["shown"] or 0):
        return poll_ticket.attach(HttpResponse(status=204), stamp)
    return poll_ticket.attach(render(request, "review/inbox.html#news", {"count": count}), stamp)


@require_POST
def sign_off(request: Request) -> HttpResponse:
    proposals = cleaned(BulkApprovalForm(request.POST))["proposal"]
    if "seen" not in request.POST and not proposals:
        messages.warning(
            request, "Nothing is selected. Tick the entries that you want to approve or sign off."
        )
    if "seen" in request.POST:
        seen = cleaned(SelectionForm(request.POST))["seen"]
        signed_off, refusals = bulk.sign_off(actor(request), seen)
        noun = "user" if request.POST.get("users_of") else "agent"
        report(request, f"Signed off {plural(signed_off, noun)}.", refusals[:_MOST_NAMED])
    if proposals:
        approved, refusals = bulk.approve(actor(request), proposals)
        report(request, f"Approved {plural(approved, 'proposal')}.", refusals[:_MOST_NAMED])
    return back(request, "inbox")


def _role(request: Request) -> Role:
    """The inbox lists what the person can decide. With `?all`, it lists all that they can see."""
    return Role.VIEWER if "all" in request.GET else Role.REVIEWER


def _filters(request: Request) -> dict[str, str]:
    return {name: request.GET.get(name, "") for name in ("owner", "label", "users_of")}
