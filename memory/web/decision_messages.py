"""The messages that a reviewer gets after signing off or reverting."""

from collections.abc import Iterable, Sequence

from django.contrib import messages
from django.utils.timesince import timesince

from memory.core.messages import plural
from memory.services.access import OpenAgent
from memory.services.agents import open_agents
from memory.services.machines import registry
from memory.services.review.signoff import Decided
from memory.web.http import Request

_MOST_NAMED = 5


def report(request: Request, agent: OpenAgent, outcomes: Sequence[Decided]) -> None:
    """Add messages that say what was decided, what failed, and whether more waits for review."""
    done = [each for each in outcomes if not each.failure]
    title = done[0].agent.memory.title if len(done) == 1 else agent.memory.title
    reverted = [each for each in done if each.reverted]
    signed_off = any(each.signed_off for each in done)
    if reverted:
        rest = ", and signed off the rest" if signed_off else ""
        sentences = [f"Reverted {plural(sum(each.reverted for each in done), 'change')} to {title}{rest}."]
    else:
        sentences = [f"Signed off {title}." if signed_off else f"Nothing in {title} was changed."]
    if removed := [each.agent.memory.label for each in reverted if not each.agent.snapshot.has_file]:
        sentences.append(f"Removed {plural(len(removed), 'new file')}: {', '.join(removed[:_MOST_NAMED])}.")
    # This assesses every file again, since the findings of one can depend on another.
    open_agents.memories_of(agent)
    if reverted and not signed_off and not agent.memories.filter(unreviewed=True).exists():
        sentences.append("The memory is back to its last reviewed text.")
    if agent.memories.filter(waiting_since__isnull=False).exists():
        sentences.append("This agent has more to review.")
    messages.success(request, " ".join(sentences))
    for each in [each for each in outcomes if each.failure][:_MOST_NAMED]:
        messages.warning(request, f"{each.agent.memory.title} still waits. {each.failure}")
    report_machines(request, [each.agent for each in reverted])


def report_machines(request: Request, reverted: Iterable[OpenAgent]) -> None:
    """Warn of the machines that have not received the revert, whose agents still get the old text."""
    arrivals = (arrival for agent in reverted for arrival in registry.arrivals(agent))
    behind = list({each.machine.pk: each for each in arrivals if not each.arrived}.values())
    if behind:
        is_stuck = any(each.is_revoked or each.is_offline for each in behind)
        sentences = [_when_it_arrives(each) for each in behind[:_MOST_NAMED]]
        if rest := behind[_MOST_NAMED:]:
            sentences.append(f"The revert has also not reached {plural(len(rest), 'other machine')}.")
        messages.add_message(request, messages.WARNING if is_stuck else messages.INFO, " ".join(sentences))


def _when_it_arrives(arrival: registry.Arrival) -> str:
    machine = arrival.machine
    if arrival.is_revoked:
        return f"{machine} no longer syncs, so it will not get the revert."
    if arrival.problems:
        return f"{machine} cannot sync {', '.join(arrival.problems)}. The memory's page says why."
    if not arrival.is_offline:
        return f"{machine} gets the revert at its next sync."
    seen = f" (last seen {timesince(machine.last_seen_at, depth=1)} ago)" if machine.last_seen_at else ""
    return f"{machine} is offline{seen}, and keeps the old text until it syncs again."
