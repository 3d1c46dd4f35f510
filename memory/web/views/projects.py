"""A project's page, promoting a lesson to a rule, and retiring its copies."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from memory.core import rule_patch
from memory.core.errors import InvalidInput
from memory.core.findings.lessons import Statement, matches
from memory.services.agents import fleet
from memory.services.projects import lessons, members
from memory.web import idempotency
from memory.web.http import Request, actor, paginated

PAGE_SIZE = 20
PATCH_NAME = "lesson.patch"


@require_safe
def page(request: Request, project_id: str) -> HttpResponse:
    fleet.catch_up(actor(request))
    project = members.open_project(project_id, actor(request))
    context = {"project": project, "page": paginated(request, lessons.of_project(project), PAGE_SIZE)}
    return render(request, "projects/page.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def promote(request: Request, project_id: str, lesson: str) -> HttpResponse:
    """This view changes nothing. It uses POST only to keep the rule's wording out of URLs and logs."""
    project = members.open_project(project_id, actor(request))
    found = lessons.find(project, lesson)
    targets = lessons.target_files(project)
    file = request.POST.get("file", next(iter(targets)))
    wording = request.POST.get("wording", found.statement.text)
    context = {"project": project, "lesson": found, "targets": targets, "file": file, "wording": wording}
    try:
        rule = lessons.checked_wording(wording)
        patch = lessons.patch(project, file, rule)
    except InvalidInput as error:
        status = 400 if request.method == "POST" else 200
        return render(request, "projects/promote.html", context | {"error": str(error)}, status=status)
    if "download" in request.POST:
        response = HttpResponse(patch, content_type="text/x-diff; charset=utf-8")
        response["Content-Disposition"] = content_disposition_header(True, PATCH_NAME) or ""
        return idempotency.nothing_done(response)
    context |= {
        "added": rule_patch.added_lines(targets[file] or "", rule),
        "patch_name": PATCH_NAME,
        "is_recognised": 0 in matches([Statement.of(rule), *(copy.statement for copy in found.copies)]),
    }
    return idempotency.nothing_done(render(request, "projects/promote.html", context))


@require_POST
def retire(request: Request, project_id: str, lesson: str) -> HttpResponse:
    project = members.open_project(project_id, actor(request))
    return redirect("correction", lessons.retire(project, lesson, request.POST.getlist("copy")).pk)
