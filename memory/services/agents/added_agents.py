"""Adding other runtimes' agents in place, and removing them again."""

from collections.abc import Collection
from pathlib import Path

from django.db import transaction

from memory.core.errors import InvalidInput, NotFound
from memory.core.runtimes.base import Candidate
from memory.core.store import discovery
from memory.core.store.catalog import Catalog
from memory.models import Action, AgentRecord
from memory.services import access, audit, decisions_file
from memory.services.access import Actor, OpenAgent
from memory.services.agents import fleet, open_agents
from memory.services.index import agent_projects, catch_up


def offered(actor: Actor) -> list[Candidate]:
    """The discovered agents that are not added. They are the server account's files, so for admins only."""
    if not access.is_admin(actor):
        return []
    return [found.candidate for found in discovery.discover() if not found.added]


def add(
    actor: Actor, candidate: Candidate, agent_id: str | None = None, with_root: Path | None = None
) -> OpenAgent:
    """Add an agent in place. Adding it again changes nothing."""
    access.require_admin(actor)
    before = set(Catalog().added)
    entry = discovery.register(candidate, agent_id, with_root)
    root, name = entry.place
    location = next(each for each in Catalog().named(name) if each.root == root)
    agent = open_agents.authorised(*catch_up.observe(location), actor)
    agent_projects.assign([location])
    if entry.id not in before:
        audit.record(actor.name, Action.AGENT, f"Added, from {entry.path}", agent.record)
    return agent


def add_discovered(actor: Actor, paths: Collection[str]) -> list[OpenAgent]:
    """Add agents that were discovered. A page may not add any other path, so those need the command."""
    access.require_admin(actor)
    found = {str(each.candidate.runtime.path): each.candidate for each in discovery.discover()}
    if not paths:
        raise InvalidInput("Tick at least one agent.")
    if not found.keys() >= set(paths):
        raise NotFound(
            "That folder is not one of those that were found, so nothing was added. Use `wunderland-memory "
            "add`."
        )
    return [add(actor, found[path]) for path in dict.fromkeys(paths)]


def is_removable(agent: OpenAgent) -> bool:
    location = agent.snapshot.location
    entry = Catalog().added.get(location.name)
    return entry is not None and entry.place == (location.root, location.name)


def is_linked(agent: OpenAgent) -> bool:
    """Whether the agent is also in a root, so that removing it only unlinks it from its project."""
    location = agent.snapshot.location
    return is_removable(agent) and location.root in location.environment.roots


def gone(actor: Actor) -> list[AgentRecord]:
    """The added agents whose folders are no longer there."""
    return list(fleet.listing(actor, fleet.Shelf.DELETED).filter(folder__in=Catalog().added))


def remove(agent: OpenAgent) -> None:
    """Stop reading an added agent. Its rows are deleted too, unless it `is_linked`."""
    access.require_admin(agent.actor)
    location = agent.snapshot.location
    if not is_removable(agent):
        raise InvalidInput(
            f"{agent.id} cannot be removed, because its folder is in WUNDERLAND_AGENTS_DIR. Archive it "
            "instead."
        )
    discovery.unregister(location.name)
    with transaction.atomic():
        audit.record(agent.actor.name, Action.AGENT, "Removed from the added agents", agent.record)
        if Catalog().locate(location.root, location.name) is None:
            agent.record.delete()
            decisions_file.refresh()
