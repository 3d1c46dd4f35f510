"""Lets a person say which folder a missing agent was renamed to, when the index could not tell."""

from pathlib import Path

from django.db.models import F

from memory.core.errors import InvalidInput
from memory.core.store.catalog import Catalog
from memory.models import AgentRecord, Grant, Role, Version
from memory.services import copied_folders, decisions_file
from memory.services.access import Actor, OpenAgent
from memory.services.agents import fleet, open_agents
from memory.services.history import baseline
from memory.services.index import catch_up, end_users, new_agents

_NEWEST_COMPARED = 50


def may_continue(agent: OpenAgent) -> bool:
    """Whether the agent's folder is missing from a root, and the actor may say where it went."""
    return agent.record.gone and _is_in_a_root(agent) and agent.role >= Role.ADMIN


def likely_successor(record: AgentRecord, actor: Actor) -> AgentRecord | None:
    """The newer agent that has the most of a missing agent's last lines, if it has at least half."""
    head = record.main.head if record.main else None
    had = copied_folders.telling_lines(baseline.text_before(head)) if head and head.deleted else set()
    if not had:
        return None
    newer = fleet.visible(actor, Role.ADMIN).filter(
        pk__gt=record.pk, gone=False, machine="", main__head__isnull=False
    )
    best, most = None, 0
    for other in newer.select_related("main__head").order_by("-pk")[:_NEWEST_COMPARED]:
        if other.kind.documented and other.main and other.main.head:
            common = len(had & copied_folders.telling_lines(other.main.head.text.content))
            if common > most:
                best, most = other, common
    return best if copied_folders.is_most_of(most, len(had)) else None


def continue_as(agent: OpenAgent, agent_id: str) -> OpenAgent:
    """Move the missing agent to the folder of `agent_id`, and take over that agent's tokens and roles."""
    agent.require(Role.ADMIN)
    if not may_continue(agent):
        raise InvalidInput(
            f"Nothing changed, because {agent.id} is not an agent whose folder has gone from "
            "WUNDERLAND_AGENTS_DIR."
        )
    successor = open_agents.open_agent(agent_id, agent.actor)
    successor.require(Role.ADMIN)
    if successor.record.gone or not _is_in_a_root(successor):
        raise InvalidInput(
            f"{successor.id} has no folder in WUNDERLAND_AGENTS_DIR. Name the folder that {agent.id} was "
            "renamed to."
        )
    location = successor.snapshot.location
    with decisions_file.changing():
        tokens = successor.record.access_tokens
        # Move each user's token to their row in this agent, so that it outlasts the successor.
        for user in successor.record.end_users.filter(tokens__isnull=False).distinct():
            memory = end_users.add(agent.record, location.of_user(user.name))
            tokens.filter(end_user=user).update(end_user=memory.end_user)
        tokens.update(agent=agent.record)
        # Whoever has a role on both agents keeps the higher.
        for grant in Grant.objects.filter(agent=successor.record):
            held = Grant.objects.filter(agent=agent.record, user=grant.user_id, group=grant.group_id)
            held.filter(role__lt=grant.role).delete()
            if held.exists():
                grant.delete()
        Grant.objects.filter(agent=successor.record).update(agent=agent.record)
        shelved = _free_folder(successor.record)
        new_agents.move(agent.record, location, agent.actor.name, may_return=True)
    if shelved and (place := Catalog().locate(Path(successor.record.root), shelved)):
        catch_up.observe(place)
    return open_agents.open_record(agent.record, agent.actor)


def _free_folder(record: AgentRecord) -> str:
    """Free the folder for another row. Returns this row's new name, or "" if it was deleted.

    A row with history, proposals or comments is kept, as a deleted agent.
    """
    has_more = (
        Version.objects.filter(memory__agent=record, number__gt=1).exists()
        or record.memories.filter(proposals__isnull=False).exists()
        or record.memories.filter(threads__isnull=False).exists()
    )
    if not has_more:
        record.delete()
        return ""
    name = f"{record.folder[:200]}~{record.pk}"
    AgentRecord.objects.filter(pk=record.pk).update(folder=name, renamed_from="")
    record.memories.update(last_stamp="", revision=F("revision") + 1)
    return name


def _is_in_a_root(agent: OpenAgent) -> bool:
    location = agent.snapshot.location
    return location.runtime.documented and location.root in location.environment.roots and not location.user
