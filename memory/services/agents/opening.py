"""Opening one agent: fetching it and checking the actor's role, in one call."""

from pathlib import Path

from memory.core.errors import Ambiguous, NotFound, Unauthorized
from memory.core.messages import quoted
from memory.core.store.catalog import Catalog, Location
from memory.core.store.snapshot import Snapshot
from memory.core.text import printable
from memory.models import Action, AgentRecord, Token
from memory.services import access, audit
from memory.services.access import Actor, OpenAgent
from memory.services.index import observing


def open_agent(agent_id: str, actor: Actor) -> OpenAgent:
    """Fetch and authorise in one call. It also opens a deleted agent, for its history."""
    catalog = Catalog()
    if actor.token and actor.token.agent:
        # An agent's token may name only that agent, so that no error can reveal another.
        record = actor.token.agent
        if agent_id not in (record.folder, f"{record.folder}@{catalog.labels.get(Path(record.root))}"):
            raise _unknown(agent_id)
        return _open_record(catalog, record, actor)
    try:
        return authorised(*_find(catalog, agent_id), actor)
    except (NotFound, Ambiguous):
        if access.role_of(actor, None):
            raise
        raise _unknown(agent_id) from None  # those errors name roots and other agents


def open_record(record: AgentRecord, actor: Actor) -> OpenAgent:
    """Open the agent in the record's root and folder, even if a namesake has changed its id."""
    return _open_record(Catalog(), record, actor)


def _open_record(catalog: Catalog, record: AgentRecord, actor: Actor) -> OpenAgent:
    if Path(record.root) not in catalog.listings:
        raise _unknown(record.folder)
    for location in catalog.named(record.folder):
        if location.folder == Path(record.root, record.folder):
            return authorised(*observing.observe(location), actor)
    return authorised(*observing.observe_unlisted(catalog, record), actor)


def open_own(actor: Actor, otherwise: str) -> OpenAgent:
    """The agent that the actor's token belongs to. A personal token names one in `otherwise`."""
    if actor.token and actor.token.agent:
        return open_record(actor.token.agent, actor)
    return open_agent(otherwise, actor)


def require_folder(agent: OpenAgent) -> None:
    if agent.record.gone:
        raise NotFound(f"The folder of {agent.id} is gone. Restore it from its history, or create it anew.")


def twin(agent: OpenAgent) -> Location | None:
    """The other memory of the agent's project, if there is one and the actor may see it."""
    location = agent.snapshot.location
    other = Catalog().twin(location) if location.usage.memory_ids else None
    if other is None:
        return None
    record, _ = observing.observe(other)
    return other if access.role_of(agent.actor, record) else None


def _find(catalog: Catalog, agent_id: str) -> tuple[AgentRecord, Snapshot]:
    try:
        return observing.observe(catalog.find(agent_id))
    except NotFound:
        name, _, label = printable(agent_id).rpartition("@")
        for root in catalog.listings:
            folders = [printable(agent_id), *([name] if catalog.labels[root] == label else [])]
            known = AgentRecord.objects.filter(root=str(root), folder__in=folders, head__isnull=False)
            if record := known.first():
                return observing.observe_unlisted(catalog, record)
        raise


def authorised(record: AgentRecord, snapshot: Snapshot, actor: Actor) -> OpenAgent:
    role = access.role_of(actor, record)
    if role is None:
        audit.record(actor.name, Action.REFUSAL, "Has no role on this agent", record)
        raise _unknown(record.folder)
    # Observing revokes an agent's tokens if it finds a new agent in the old one's folder.
    if actor.token and Token.objects.filter(pk=actor.token.pk, revoked_at__isnull=False).exists():
        raise Unauthorized("This token is revoked: its agent was made anew.")
    return OpenAgent(record, snapshot, actor, role)


def _unknown(agent_id: str) -> NotFound:
    return NotFound(f"There is no agent {quoted(agent_id)} that you can see. Check the id.")
