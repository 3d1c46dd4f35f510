"""Listing an agent's users, exporting or erasing one, and deleting a whole agent."""

from django.core.paginator import Paginator
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe
from django.views.decorators.vary import vary_on_headers

from memory.core.errors import InvalidInput
from memory.models import Role
from memory.services.agents import users
from memory.services.oversight import erasure, user_export
from memory.web.http import Request, opened, report

PAGE_SIZE = 20


@require_safe
@vary_on_headers("HX-Request")
def listing(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    context: dict[str, object] = {"agent": agent, "tab": "users"}
    if agent.snapshot.location.may_have_users and not agent.memory.end_user_id:
        users.catch_up(agent)
        if agent.record.user_count:
            search = request.GET.get("q", "").strip()
            pages = Paginator(users.listing(agent, search), PAGE_SIZE)
            if not search:
                pages.count = agent.record.user_count  # known already, and slow to count
            page = pages.get_page(request.GET.get("page"))
            context |= {"users": page, "rows": users.with_sizes(agent, page), "user_search": search}
    return render(request, "agent/users.html#rows" if request.htmx else "agent/users.html", context)


@never_cache
@require_safe
def export(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    response = JsonResponse(user_export.export(agent), json_dumps_params={"indent": 2, "ensure_ascii": False})
    name = f"{agent.record.folder}-user-{agent.memory.end_user_id}.json"
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response


@require_POST
def erase(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    done = erasure.erase_user(agent)
    report(request, f"All that was held about {agent.memory.label} is erased.", erasure.remains(done))
    return redirect("users", agent.id)


@require_POST
def delete_agent(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    agent.require(Role.ADMIN)
    if request.POST.get("agent_id", "").strip() != agent.id:
        raise InvalidInput(f"Nothing was deleted. To confirm, type the id: {agent.id}")
    done = erasure.delete_agent(agent)
    report(request, f"Deleted {agent.id} for good.", erasure.remains(done))
    return redirect("fleet")
