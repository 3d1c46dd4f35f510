"""The pages that look across the fleet."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from memory.core.text import plural
from memory.models import Action, Policy
from memory.services import (
    audit_log,
    corrections,
    fleet,
    index,
    overview,
    purging,
    search,
    stewardship,
)
from memory.web.forms import AuditForm, BulkPolicyForm, CorrectionForm, SelectionForm
from memory.web.http import Request, actor, back, cleaned

PAGE_SIZE = 50


@require_safe
def health(request: Request) -> HttpResponse:
    indexing = fleet.catch_up(actor(request))
    counts, days = fleet.counts(actor(request)), overview.writes_by_day(actor(request))
    context = {
        "total": counts[fleet.Shelf.ACTIVE],
        "figures": [(shelf, counts[shelf]) for shelf in fleet.HEALTH_SHELVES],
        "cut": fleet.listing(actor(request), fleet.Shelf.CUT)[:10],
        "days": days,
        "indexing": indexing,
        "busiest": max(1, *(day.total for day in days)),
        "policies": list(Policy),
        "default_policy": index.default_policy(),
    }
    return render(request, "oversight/overview.html", context)


@require_POST
def set_policy(request: Request) -> HttpResponse:
    sent = cleaned(BulkPolicyForm(request.POST))
    count = stewardship.set_policies(actor(request), sent["agents"], sent["policy"])
    messages.success(request, f"{plural(count, 'agent')} set to {sent['policy']}.")
    return back(request, "fleet")


@require_POST
def set_default_policy(request: Request) -> HttpResponse:
    stewardship.set_default_policy(actor(request), cleaned(BulkPolicyForm(request.POST))["policy"])
    messages.success(request, "Saved the policy for new agents.")
    return redirect("overview")


@require_safe
def find(request: Request) -> HttpResponse:
    indexing = fleet.catch_up(actor(request))
    phrase, history = request.GET.get("q", "").strip()[:500], "history" in request.GET
    context: dict[str, object] = {
        "indexing": indexing,
        "phrase": phrase,
        "history": history,
        "corrections": corrections.own(actor(request))[:5],
    }
    if phrase:
        page = Paginator(search.versions_with(actor(request), phrase, history=history), PAGE_SIZE).get_page(
            request.GET.get("page")
        )
        context |= {"page": page, "hits": [(version, search.lines_with(version, phrase)) for version in page]}
    return render(request, "oversight/search.html", context)


@require_POST
def correct(request: Request) -> HttpResponse:
    sent = cleaned(CorrectionForm(request.POST))
    if "apply" not in request.POST:
        return render(
            request, "oversight/plan.html", {"planned": corrections.plan(actor(request), **sent), **sent}
        )
    made = corrections.apply(actor(request), **sent, seen=cleaned(SelectionForm(request.POST))["seen"])
    return redirect("correction", made.pk)


@require_http_methods(["GET", "HEAD", "POST"])
def correction(request: Request, correction_id: int) -> HttpResponse:
    if request.method == "POST":
        corrections.undo(actor(request), correction_id)
        return redirect("correction", correction_id)
    made, results = corrections.results(actor(request), correction_id)
    return render(request, "oversight/correction.html", {"correction": made, "results": results})


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def purge(request: Request) -> HttpResponse:
    if request.method != "POST":
        return render(request, "oversight/purge.html", {"purges": purging.past(actor(request))[:PAGE_SIZE]})
    if "finish" in request.POST:
        complete = purging.compact(actor(request))
    else:
        done = purging.purge(actor(request), request.POST.get("phrase", ""))
        complete = done.compacted and not done.problems
    messages.add_message(
        request,
        *((messages.SUCCESS, "Purged.") if complete else (messages.WARNING, "The purge is incomplete.")),
    )
    return redirect("purge")


@require_safe
def audit(request: Request) -> HttpResponseBase:
    chosen = cleaned(AuditForm(request.GET))
    entries = audit_log.entries(actor(request), **chosen)
    exports = {"csv": (audit_log.as_csv, "text/csv"), "jsonl": (audit_log.as_json_lines, "application/jsonl")}
    if (kind := request.GET.get("format", "")) in exports:
        lines, content_type = exports[kind]
        headers = {"Content-Disposition": f'attachment; filename="audit.{kind}"'}
        return StreamingHttpResponse(lines(entries), f"{content_type}; charset=utf-8", headers=headers)
    page = Paginator(entries, 2 * PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "oversight/audit.html", {"page": page, "chosen": chosen, "actions": Action.values})
