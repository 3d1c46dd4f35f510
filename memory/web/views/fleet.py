"""The list of agents, and adding to it."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.functional import SimpleLazyObject
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django.views.decorators.vary import vary_on_headers

from memory.core.environment import environment
from memory.core.errors import WunderlandError
from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.messages import plural
from memory.core.recall import model_download
from memory.models import Policy, Role
from memory.services import access
from memory.services.agents import added_agents, autocomplete, fleet, lifecycle, open_agents, shared_memories
from memory.services.operations import demo
from memory.services.projects.rows import Rows
from memory.services.sessions import page_stamp
from memory.web import poll_ticket
from memory.web.forms.fleet import CreateForm, FleetForm, Start
from memory.web.http import Request, actor, cleaned, opened

PAGE_SIZE = 50


@require_safe
@vary_on_headers("HX-Request")
def listing(request: Request) -> HttpResponse:
    person = actor(request)
    query = cleaned(FleetForm(request.GET))
    stamp = page_stamp.of_agents() if request.htmx else None
    indexing = fleet.catch_up(person)
    shelves = [each for each in fleet.Shelf if each not in fleet.HEALTH_SHELVES or each == query["shelf"]]
    counts = fleet.counts(person, shelves)
    records = fleet.listing(person, query["shelf"], query["q"], query["sort"])
    rows = Rows(records)
    assessed = (records.count() if query["q"] else counts[query["shelf"]]) - rows.folded
    unassessed = []
    if indexing:
        counts[fleet.Shelf.ACTIVE] += len(fleet.unassessed(person))
        if query["shelf"] == fleet.Shelf.ACTIVE:
            unassessed = fleet.unassessed(person, query["q"])
    paginator = Paginator(rows.leading, PAGE_SIZE)
    paginator.count = assessed + len(unassessed)  # unassessed agents are listed last
    page = paginator.get_page(request.GET.get("page"))
    first, last = max(page.start_index() - 1 - assessed, 0), max(page.end_index() - assessed, 0)
    is_narrowed = bool(query["q"]) or query["shelf"] != fleet.Shelf.ACTIVE
    shown = rows.of_page(list(page), request.GET.get("open", ""), is_narrowed=is_narrowed)
    listed = [each for record, project in shown for each in (project.shown if project else [record])]
    fleet.measure(listed)
    shared = shared_memories.readable(person)[:200] if counts[fleet.Shelf.SHARED] else []
    download = model_download.current()
    # An admin can set the policy of the selected agents, and a reviewer can attach a shared memory to them.
    selectable = fleet.visible(person, Role.REVIEWER if shared else Role.ADMIN)
    sees_all = access.role_of(person, None)
    context = {
        "query": query,
        "page": page,
        "rows": shown,
        "unassessed": unassessed[first:last],
        "counts": counts,
        "indexing": indexing,
        "download": download if download and access.is_admin(person) else None,
        "shelves": [
            (shelf, counts[shelf])
            for shelf in shelves
            if counts[shelf] or shelf in (fleet.Shelf.ACTIVE, query["shelf"])
        ],
        "has_several": is_narrowed or counts[fleet.Shelf.ACTIVE] > 1,
        "orders": list(fleet.Order),
        "roots": environment().roots if sees_all else [],
        "problems": fleet.problems() if sees_all else [],
        "policies": list(Policy),
        "shared_memories": shared if shared and fleet.has_role_on_any(person, Role.REVIEWER) else [],
        "selectable": set(
            selectable.filter(pk__in=[each.pk for each in listed]).values_list("pk", flat=True)
        ),
        "may_set_policies": fleet.has_role_on_any(person, Role.ADMIN),
        "offered": SimpleLazyObject(lambda: added_agents.offered(person)),
    }
    template = "fleet.html#list" if request.htmx else "fleet.html"
    # The stamp covers neither the folders that are not indexed yet nor the model's download, so the page
    # gets no ticket while either is under way.
    is_changing = indexing or (download and not download.problem)
    return poll_ticket.attach(render(request, template, context), None if is_changing else stamp)


@require_safe
def jump(request: Request) -> HttpResponse:
    typed = request.GET.get("q", "")
    offers, has_more = autocomplete.offers(actor(request), typed)
    return render(request, "parts/jump.html#offers", {"offers": offers, "has_more": has_more, "typed": typed})


@require_http_methods(["GET", "POST"])
def create(request: Request) -> HttpResponse:
    access.require_everywhere(actor(request), Role.EDITOR)
    initial = {"start": Start.COPY if "original" in request.GET else Start.DEFAULT, **request.GET.dict()}
    form = (
        CreateForm(request.POST, request.FILES) if request.method == "POST" else CreateForm(initial=initial)
    )
    status = 400 if form.errors else 200
    if form.is_valid():
        sent = form.cleaned_data
        try:
            if sent["start"] == Start.COPY:
                original = open_agents.open_agent(sent["original"], actor(request))
                agent = lifecycle.duplicate(original, sent["agent_id"], sent["name"])
            else:
                text = form.uploaded_text() if sent["start"] == Start.UPLOAD else None
                template = sent["template"] if sent["start"] == Start.TEMPLATE else None
                agent = lifecycle.create(
                    sent["agent_id"], actor(request), text=text, template=template, name=sent["name"]
                )
        except WunderlandError as error:
            form.add_error(None, str(error))
            status = error.status
        else:
            messages.success(request, f"Created {agent.snapshot.location.memory_path}.")
            return redirect("agent", agent.address)
    context = {
        "form": form,
        "default_template": DEFAULT_TEMPLATE,
        "root": environment().roots[0],
        "originals": fleet.listing(actor(request), order=fleet.Order.CHANGED)[:200],
    }
    return render(request, "create.html", context, status=status)


@require_POST
def archive(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    lifecycle.set_archived(agent, True)
    messages.success(request, f"Archived {agent.snapshot.name}. Its files are untouched.")
    return redirect("fleet")


@require_POST
def unarchive(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    lifecycle.set_archived(agent, False)
    messages.success(request, f"{agent.snapshot.name} is back in the list.")
    return redirect("agent", agent.address)


@require_POST
def add_discovered(request: Request) -> HttpResponse:
    agents = added_agents.add_discovered(actor(request), request.POST.getlist("path"))
    if len(agents) == 1:
        messages.success(request, f"Added {agents[0].snapshot.name}. Its files stay where they are.")
        return redirect("agent", agents[0].address)
    messages.success(request, f"Added {plural(len(agents), 'agent')}. Their files stay where they are.")
    return redirect("fleet")


@require_POST
def remove_added(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    added_agents.remove(agent)
    name = agent.snapshot.name
    messages.success(request, f"Removed {name} from the added agents. Its files are untouched.")
    return redirect("fleet")


@require_POST
def add_examples(request: Request) -> HttpResponse:
    demo.add(actor(request))
    messages.success(request, "Added the example agents.")
    return redirect("fleet")


@require_POST
def remove_examples(request: Request) -> HttpResponse:
    messages.success(request, f"Removed {plural(demo.remove(actor(request)), 'example agent')}.")
    return redirect("fleet")
