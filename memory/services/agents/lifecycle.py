"""Creating and archiving an agent or a shared memory."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from memory.core import files
from memory.core.config import agent_config
from memory.core.errors import AlreadyExists
from memory.core.store import links
from memory.core.store.catalog import Catalog, make_folder
from memory.core.store.location import Location
from memory.core.text import accept
from memory.core.writes.changes import Replace
from memory.models import Action, AgentRecord, Caller, Grant, Machine, Role
from memory.services import access, audit, purged_text
from memory.services.access import Actor, OpenAgent
from memory.services.agents import open_agents, shared_memories
from memory.services.index import catch_up
from memory.services.writes import write_path
from memory.services.writes.request import Clearance, WriteRequest


def create(
    agent_id: str,
    actor: Actor,
    *,
    text: str | None = None,
    template: str | None = None,
    name: str = "",
    inherited: Sequence[agent_config.Setting] = (),
) -> OpenAgent:
    """Make an agent's folder and its memory, which starts as `text` or else as its template."""
    access.require_everywhere(actor, Role.EDITOR)
    location = Catalog().new(agent_id)
    text = None if text is None else accept(text)
    settings: dict[tuple[str, ...], object] = {
        agent_config.NAME_KEY: accept(name, "The name") or None,
        agent_config.TEMPLATE_KEY: None if template is None else accept(template, "The template"),
    }
    settings = {key: value for key, value in settings.items() if value is not None}
    # A runtime's project may already have a config, whose settings are kept.
    if not files.stamp(location.config_path):
        settings |= dict(inherited)
    if settings:
        location.runtime.check_config_writable()
    purged_text.refuse_as_name(agent_id, "The agent's id")
    for typed in (text, template, name):  # before the folder is made, so that a refusal leaves nothing
        purged_text.refuse_purged(typed or "")
    make_folder(location)
    for key, value in settings.items():
        agent_config.set_value(links.config_target(location), key, value)
    return _start(location, actor, text)


def create_shared(name: str, actor: Actor, text: str = "") -> OpenAgent:
    access.require_everywhere(actor, Role.EDITOR)
    location = Catalog().new_shared(name)
    text = accept(text)
    purged_text.refuse_purged(f"{name}\n{text}")
    with files.locked(location.folder / "creating"):
        if files.stamp(location.memory_path):
            raise AlreadyExists(f"The shared memory “{name}” already exists. Choose another name.")
        shared = _start(location, actor, text)
    return open_agents.open_record(shared.record, actor)


def duplicate(original: OpenAgent, agent_id: str, name: str = "") -> OpenAgent:
    """Create an agent with a copy of another's memory, template, limit and buffer settings."""
    text = original.snapshot.text
    config = original.snapshot.config
    return create(
        agent_id, original.actor, text=text, template=config.template, name=name, inherited=config.inheritable
    )


def set_archived(agent: OpenAgent, archived: bool) -> None:
    """Take an agent off the list, or put it back. Its files are not touched, and are not synced."""
    agent.require(Role.ADMIN)
    if archived and agent.record.is_shared:
        shared_memories.require_detached(
            agent, "would go on getting this memory, with nobody to review its changes"
        )
    AgentRecord.objects.filter(pk=agent.record.pk).update(archived=archived)
    Machine.objects.filter(links__agent=agent.record).update(revision=F("revision") + 1)
    audit.record(agent.actor.name, Action.AGENT, "Archived" if archived else "Unarchived", agent.record)


def _start(location: Location, actor: Actor, text: str | None) -> OpenAgent:
    """Write the first version. With no text, the memory starts as its template."""
    agent = open_agents.authorised(*catch_up.observe(location, new=True), actor)
    _end_access(agent.record, actor.name)
    audit.record(actor.name, Action.AGENT, "Created", agent.record)
    AgentRecord.objects.filter(pk=agent.record.pk).update(archived=False, example=False)
    agent.record.memories.update(bom=False, line_ends=[], revision=F("revision") + 1)
    first_text = Replace(agent.snapshot.text if text is None else text)
    return write_path.write(agent, WriteRequest(first_text, "Created", clearance=Clearance.OVERRIDING)).agent


@transaction.atomic
def _end_access(record: AgentRecord, person: str) -> None:
    """Remove the access to a deleted agent whose row a new agent is about to reuse.

    Labels are removed too, because roles can be given through them. A folder that comes back by itself keeps
    all of its access.
    """
    why = "since a new agent has the name"
    if count := record.access_tokens.filter(revoked_at=None).update(revoked_at=timezone.now()):
        audit.record(person, Action.TOKEN, f"Revoked its tokens ({count}), {why}", record)
    Caller.objects.filter(memory__agent=record).delete()
    for grant in Grant.objects.filter(agent=record):
        audit.record_role(person, f"Took a role away, {why}", grant)
        grant.delete()
    if labels := list(record.labels.all()):
        detail = f"Took its labels away, {why}: {', '.join(map(str, labels))}"
        audit.record(person, Action.ACCESS, detail, record, about=labels)
        record.labels.clear()
    if record.owner_id:
        record.owner = None
        record.save(update_fields=["owner"])
