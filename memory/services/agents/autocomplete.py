"""Suggests the agents that best match what a person has typed so far."""

from memory.core.text import folded, printable
from memory.models import AgentRecord
from memory.services.access import Actor
from memory.services.agents import fleet

MOST_OFFERED = 8
_MOST_RANKED = 200  # the search stops here, so a common word costs no more in a large fleet
_LONGEST_QUERY = 200


def offers(actor: Actor, typed: str) -> tuple[list[AgentRecord], bool]:
    """The suggestions, and whether more agents match. With nothing typed, the latest changed are offered."""
    typed = printable(typed[:_LONGEST_QUERY]).strip()
    agents = fleet.visible(actor).filter(gone=False)
    if not typed:
        latest = agents.filter(archived=False, latest__isnull=False).order_by("-latest_id")
        return list(latest[:MOST_OFFERED]) or list(agents.filter(archived=False)[:MOST_OFFERED]), False
    some = fleet.matching(agents, typed).values_list("pk", "agent_id", "name", "archived")[:_MOST_RANKED]
    # The agent with exactly this id may not be among those.
    exact = agents.filter(folder=typed).values_list("pk", "agent_id", "name", "archived")[:MOST_OFFERED]
    ranked = sorted({*some, *exact}, key=lambda row: _rank(folded(typed), *row[1:]))
    best = [row[0] for row in ranked[:MOST_OFFERED]]
    found = agents.in_bulk(best)
    return [found[pk] for pk in best if pk in found], len(ranked) > MOST_OFFERED


def _rank(typed: str, agent_id: str, name: str, archived: bool) -> tuple[int, bool, int, str]:
    names = folded(agent_id), folded(name)
    if typed in names:
        closeness = 0
    elif any(each.startswith(typed) for each in names):
        closeness = 1
    elif any(typed in each for each in names):
        closeness = 2
    else:
        closeness = 3
    return closeness, archived, len(name), agent_id
