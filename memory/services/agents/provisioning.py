"""Creates an agent and sets its policy, owner and labels. Each step is idempotent, for scripts."""

from contextlib import suppress
from typing import TypedDict

from django.db import transaction

from memory.core.environment import environment
from memory.core.errors import AlreadyExists, Conflict, InvalidInput, NotFound
from memory.core.messages import quoted
from memory.core.text import printable
from memory.models import AgentRecord, Policy, Role, User
from memory.services import access, decisions_file, lookups
from memory.services.access import Actor, OpenAgent
from memory.services.agents import agent_settings, fleet, lifecycle, open_agents


class Stewardship(TypedDict, total=False):
    """The policy, owner and labels to set. A key that is left out stays as it is."""

    policy: Policy
    owner: str | None
    labels: list[str]


def ensure(
    agent_id: str,
    actor: Actor,
    wanted: Stewardship,
    *,
    name: str = "",
    text: str | None = None,
    template: str | None = None,
    anew: bool = False,
) -> tuple[OpenAgent, bool]:
    """Get or create the agent, and say if it was created. Only a new one gets the name, text and template."""
    if agent := _existing(agent_id, actor, anew):
        return change(agent, wanted), False
    # Without this, a script that is run again would create an empty agent under a renamed one's old id.
    places = [str(root / printable(agent_id)) for root in environment().roots]
    if not anew and (renamed := fleet.visible(actor).filter(renamed_from__in=places).first()):
        raise Conflict(
            f"The folder of {agent_id} was renamed, and the agent is now {renamed.agent_id}. Use that id, "
            "or add ?anew=true to create another agent under the old one."
        )
    if wanted:  # checked first, so that a refusal leaves no agent behind
        access.require_admin(actor)
        _person_named(wanted.get("owner"))
        for label in wanted.get("labels", ()):
            agent_settings.check_label(label)
    try:
        agent = lifecycle.create(agent_id, actor, text=text, template=template, name=name)
    except AlreadyExists:  # another request was quicker, or the id differs from an agent's only by case
        if agent := _existing(agent_id, actor, anew):
            return change(agent, wanted), False
        raise
    return change(agent, wanted), True


def change(agent: OpenAgent, wanted: Stewardship) -> OpenAgent:
    """Apply all of the changes or none. A value that is already set is not audited again."""
    if not wanted:
        return agent
    agent.require(Role.ADMIN)
    record = agent.record
    with decisions_file.changing() if "policy" in wanted else transaction.atomic():
        record.refresh_from_db(from_queryset=AgentRecord.objects.select_for_update())
        held = {label.name for label in record.labels.all()}
        labels = wanted.get("labels", sorted(held))
        owner = _person_named(wanted["owner"]) if "owner" in wanted else record.owner
        if "policy" in wanted:
            agent_settings.set_policy(agent, wanted["policy"])
        if owner != record.owner or set(map(str.lower, labels)) != held:
            agent_settings.set_owner_and_labels(agent, owner, labels)
    record.refresh_from_db()
    return agent


def describe(agent: OpenAgent) -> dict[str, object]:
    record = agent.record
    return fleet.describe(record) | {
        "policy": record.policy,
        "owner": record.owner.username if record.owner else None,
        "labels": [label.name for label in record.labels.all()],
        "archived": record.archived,
    }


def _existing(agent_id: str, actor: Actor, anew: bool) -> OpenAgent | None:
    """The agent with this id, or None. One whose folder is missing is refused, unless `anew` is set.

    The folder may be away only for a moment, and creating over it would end the agent's tokens and roles.
    """
    with suppress(NotFound):
        agent = open_agents.open_agent(agent_id, actor)
        if not agent.record.gone:
            return agent
        if not anew:
            raise Conflict(
                f"The folder of {agent.id} is gone. Restore it, or add ?anew=true to create a new agent of "
                "that name. That revokes the old agent's tokens and roles."
            )
    return None


def _person_named(name: str | None) -> User | None:
    if name is None:
        return None
    if person := lookups.person_named(name, only_active=True):
        return person
    raise InvalidInput(f"No active person is called {quoted(name)}. Use a name from the People page.")
