"""Opening, creating and archiving one agent."""

from pathlib import Path

from django.db.models import QuerySet

from memory.core import config, links
from memory.core.catalog import Catalog, Location, make_folder
from memory.core.errors import Ambiguous, NotFound, Unauthorized
from memory.core.phrasing import quoted
from memory.core.text import accept, printable
from memory.models import Action, AgentRecord, Role, Token
from memory.services import access, audit, index, writing
from memory.services.access import Actor, OpenAgent
from memory.services.gate import Clearance
from memory.services.index import Observed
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
        return _authorised(_find(catalog, agent_id), actor)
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
            return _authorised(index.observe(location), actor)
    return _authorised(index.observe_unlisted(catalog, record), actor)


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
    return other if other and access.role_of(agent.actor, index.observe(other).record) else None


def create(
    agent_id: str, actor: Actor, *, text: str | None = None, template: str | None = None, name: str = ""
) -> OpenAgent:
    """Make an agent's folder and its memory, which starts as `text` or else as its template."""
    access.require_everywhere(actor, Role.EDITOR)
    location = Catalog().new(agent_id)
    text = None if text is None else accept(text)
    settings = {
        config.NAME_KEY: accept(name, "The name") or None,
        config.TEMPLATE_KEY: None if template is None else accept(template, "The template"),
    }
    settings = {key: value for key, value in settings.items() if value is not None}
    if settings:
        config.check_unsealed(location.config_path)
    make_folder(location)
    for key, value in settings.items():
        config.set_value(links.config_target(location), key, value)
    agent = _authorised(index.observe(location, new=True), actor)
    index.revoke_tokens(agent.record)
    audit.record(actor.name, Action.AGENT, "Created", agent.record)
    AgentRecord.objects.filter(pk=agent.record.pk).update(archived=False, example=False)
    return writing.save(
        agent, agent.snapshot.text if text is None else text, note="Created", clearance=Clearance.OVERRIDING
    ).agent


def set_archived(agent: OpenAgent, archived: bool) -> None:
    """Take an agent off the list, or put it back. Its files are not touched."""
    agent.require(Role.ADMIN)
    AgentRecord.objects.filter(pk=agent.record.pk).update(archived=archived)
    audit.record(agent.actor.name, Action.AGENT, "Archived" if archived else "Unarchived", agent.record)


def _find(catalog: Catalog, agent_id: str) -> Observed:
    try:
        return index.observe(catalog.find(agent_id))
    except NotFound:
        name, _, label = printable(agent_id).rpartition("@")
        for root in catalog.listings:
            folders = [printable(agent_id), *([name] if catalog.labels[root] == label else [])]
            known = AgentRecord.objects.filter(root=str(root), folder__in=folders, head__isnull=False)
            if record := known.first():
                return index.observe_unlisted(catalog, record)
        raise


def _authorised(observed: Observed, actor: Actor) -> OpenAgent:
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
