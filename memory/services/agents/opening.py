"""Opening one agent: fetching it and checking the actor's role, in one call."""

from pathlib import Path

from django.db.models import QuerySet

from memory.core.errors import Ambiguous, NotFound, Unauthorized
from memory.core.messages import quoted
from memory.core.store.catalog import Catalog, Location
from memory.core.text import printable
from memory.models import Action, AgentRecord, Token
from memory.services import access, audit
from memory.services.access import Actor, OpenAgent
from memory.services.index import observing
from memory.services.index.observing import Observed
from memory.services.prepared import prepared


def open_agent(agent_id: str, actor: Actor) -> OpenAgent:
    """Fetch and authorise in one call. The agent may be one of which only the history is left."""
    catalog = Catalog()
    if actor.token and actor.token.agent:
        # A token's own agent is the only one it can name, so that no answer tells it of another.
        record = actor.token.agent
        if agent_id not in (record.folder, f"{record.folder}@{catalog.labels.get(Path(record.root))}"):
            raise _unknown(agent_id)
        return _open_record(catalog, record, actor)
    try:
        return authorised(_find(catalog, agent_id), actor)
    except (NotFound, Ambiguous):
        if access.role_of(actor, None):
            raise
        raise _unknown(agent_id) from None  # those errors name roots and other agents


def open_record(record: AgentRecord, actor: Actor) -> OpenAgent:
    """The agent of this very root and folder, whatever its id is by now."""
    return _open_record(Catalog(), record, actor)


def _open_record(catalog: Catalog, record: AgentRecord, actor: Actor) -> OpenAgent:
    if Path(record.root) not in catalog.listings:
        raise _unknown(record.folder)
    for location in catalog.named(record.folder):
        if location.folder == Path(record.root, record.folder):
            return authorised(observing.observe(location), actor)
    return authorised(observing.observe_unlisted(catalog, record), actor)


def open_own(actor: Actor, otherwise: str) -> OpenAgent:
    """The agent that the actor's token belongs to. A personal token has to name one."""
    if actor.token and actor.token.agent:
        return open_record(actor.token.agent, actor)
    return open_agent(otherwise, actor)


def require_folder(agent: OpenAgent) -> None:
    if agent.record.gone:
        raise NotFound(f"The folder of {agent.id} is gone. Restore it from its history, or create it anew.")


def twin(agent: OpenAgent) -> Location | None:
    other = Catalog().twin(agent.snapshot.location) if agent.snapshot.location.project else None
    return other if other and access.role_of(agent.actor, observing.observe(other).record) else None


def _find(catalog: Catalog, agent_id: str) -> Observed:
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


def authorised(observed: Observed, actor: Actor) -> OpenAgent:
    role = access.role_of(actor, observed.record)
    if role is None:
        audit.record(actor.name, Action.REFUSAL, "Has no role on this agent", observed.record)
        raise _unknown(observed.record.folder)
    if actor.token and _revoked(actor.token.pk):  # this very look may have done it
        raise Unauthorized("This token is revoked: its agent was made anew.")
    return OpenAgent(observed.record, observed.snapshot, actor, role)


def _unknown(agent_id: str) -> NotFound:
    return NotFound(f"There is no agent {quoted(agent_id)} that you can see. Check the id.")


@prepared
def _revoked(token_id: int) -> QuerySet[Token, tuple[int]]:
    return Token.objects.filter(pk=token_id, revoked_at__isnull=False).values_list("pk")
