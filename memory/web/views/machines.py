"""A person's machines."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from memory.core.errors import WunderlandError
from memory.services import lookups
from memory.services.machines import links, registry
from memory.services.sessions import page_stamp
from memory.web import poll_ticket
from memory.web.http import Request, actor, server_url
from memory.web.presenters import sync_setup
from memory.web.presenters.snippets import PLACEHOLDER


@require_http_methods(["GET", "HEAD", "POST"])
def page(request: Request) -> HttpResponse:
    if request.htmx and request.method != "POST":
        stamp = page_stamp.of_machines()
        listed = {"machines": registry.with_agents(actor(request))}
        return poll_ticket.attach(render(request, "people/machines.html#machines", listed), stamp)
    fields = request.POST if request.method == "POST" else request.GET
    name, folder = fields.get("name", "").strip(), fields.get("under", sync_setup.DEFAULT_FOLDER)
    url = server_url(request)
    context: dict[str, object] = {"under": folder, "plain_http": not request.is_secure()}
    status = 200
    try:
        folder = sync_setup.checked_folder(folder)
        if request.method == "POST":
            token, is_known = registry.set_up(actor(request), name)
            context |= {"setup": sync_setup.SyncSetup(name, url, token, folder), "is_known": is_known}
        elif name:
            name = registry.own(actor(request), name).name
            context |= {"setup": sync_setup.SyncSetup(name, url, PLACEHOLDER, folder), "lacks_token": True}
    except WunderlandError as error:
        context |= {"error": error, "name": name}
        status = error.status
    context["joinable"] = links.joinable(actor(request))
    context["machines"] = registry.with_agents(actor(request))
    return render(request, "people/machines.html", context, status=status)


@require_POST
def revoke(request: Request, machine_id: int) -> HttpResponse:
    machine = registry.revoke(actor(request), machine_id)
    messages.success(
        request, f"{machine} can no longer sync, and its agents stay here. To sync it again, add it again."
    )
    return redirect("machines")


@require_POST
def join(request: Request) -> HttpResponse:
    link_id, other_id = (lookups.row_id(request.POST.get(name, "")) for name in ("link", "other"))
    link, agent = links.join(actor(request), link_id, other_id)
    messages.success(
        request,
        f"{link.local_id} on {link.machine} now syncs with {agent.id}. "
        "The two are merged when that machine next syncs.",
    )
    return redirect("machines")


@require_POST
def send_again(request: Request) -> HttpResponse:
    link = links.send_again(actor(request), lookups.row_id(request.POST.get("link", "")))
    messages.success(request, f"{link.machine} sends {link.local_id} again when it next syncs.")
    return redirect("machines")
