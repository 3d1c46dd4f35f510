"""Merging an orphaned memory into another."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from memory.core.messages import plural
from memory.models import Role
from memory.services.agents import open_agents, orphans
from memory.web.forms.agent import MergeOrphanForm
from memory.web.http import Request, cleaned, opened, report


@require_http_methods(["GET", "HEAD", "POST"])
def merge(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    agent = open_agents.at_memory(agent, agent.snapshot.runtime.main)
    agent.require(Role.EDITOR)
    if request.method != "POST":
        is_orphaned = orphans.is_orphaned(agent)
        targets = orphans.targets(agent) if is_orphaned else []
        context = {"agent": agent, "tab": "memory", "is_orphaned": is_orphaned, "targets": targets}
        return render(request, "agent/merge.html", context | {"heir": orphans.heir(agent, targets)})

    sent = cleaned(MergeOrphanForm(request.POST))
    merged = orphans.merge_into(agent, sent["into"], archive=sent["archive"])
    done = []
    if merged.saved:
        done.append(f"Merged {plural(len(merged.saved), 'file')} from {agent.id}.")
    if merged.proposed:
        done.append(f"Proposed changes to {plural(len(merged.proposed), 'file')}, which wait for review.")
    if done:
        done += [
            f"{old} is named {new} here, since that name was taken." for old, new in merged.renamed.items()
        ]
    else:
        done.append(f"This memory already has everything from {agent.id}.")
    if merged.archived:
        done.append(f"{agent.id} is archived.")
    report(request, " ".join(done), merged.notes)
    return redirect("agent", merged.target.address)
