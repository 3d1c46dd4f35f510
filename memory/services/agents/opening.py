"""Opening one agent: fetching it and checking the actor's role, in one call."""

from dataclasses import replace
from pathlib import Path

from memory.core.errors import Ambiguous, NotFound, Unauthorized
from memory.core.messages import quoted
from memory.core.store.catalog import Catalog
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.core.text import printable
from memory.models import Action, AgentRecord, MemoryRecord, Token
from memory.services import access, audit
from memory.services.access import Actor, OpenAgent
from memory.services.index import observing, scanning

_MOST_NAMED = 8


def open_agent(agent_id: str, actor: Actor, memory: str = "") -> OpenAgent:
    """Fetch and authorise in one call. It also opens a deleted agent or memory, for its history."""
    return at_memory(_open_main(agent_id, actor), memory)


def open_record(record: AgentRecord, actor: Actor) -> OpenAgent:
    """Open the agent in the record's root and folder, even if a namesake has changed its id."""
    return _open_record(Catalog(), record, actor)


def open_memory(memory: MemoryRecord, actor: Actor) -> OpenAgent:
    return at_memory(open_record(memory.agent, actor), memory.name)


def reopened(agent: OpenAgent) -> OpenAgent:
    """The same agent and memory, as they are now."""
    memory, snapshot = observing.observe(agent.snapshot.location)
    return replace(agent, memory=memory, snapshot=snapshot)


def open_own(actor: Actor, otherwise: str, memory: str = "") -> OpenAgent:
    """The agent that the actor's token belongs to. A personal token names one in `otherwise`."""
    if actor.token and actor.token.agent:
        return at_memory(open_record(actor.token.agent, actor), memory)
    return open_agent(otherwise, actor, memory)


def at_memory(agent: OpenAgent, name: str, *, may_be_new: bool = False) -> OpenAgent:
    """The same agent, at another of its memories. With no name, it stays where it is."""
    location = agent.snapshot.location
    if name in ("", location.memory):
        return agent
    runtime = location.runtime
    has_history = (
        runtime.may_have(name) and agent.record.memories.filter(name=name, head__isnull=False).exists()
    )
    if not has_history and name not in (names := runtime.memories()):
        # On some systems, a name that differs only by case is the same file.
        is_free = name.casefold() not in map(str.casefold, names)
        if not (may_be_new and is_free and runtime.may_have(name)):
            more = " and others" if len(names) > _MOST_NAMED else ""
            raise NotFound(
                f"{agent.id} has no memory {quoted(name)}. It has {', '.join(names[:_MOST_NAMED])}{more}."
            )
    memory, snapshot = observing.observe(location.of(name), new=may_be_new)
    return replace(agent, memory=memory, snapshot=snapshot)


def memories_of(agent: OpenAgent) -> list[MemoryRecord]:
    """All that the agent has or has had, brought up to date: the main one, the others, then deleted ones."""
    runtime = agent.snapshot.runtime
    if len(runtime.in_prompt) == 1 and not runtime.on_demand_folder:
        return [agent.memory]
    scanning.refresh(agent.record, agent.snapshot.location)
    memories = [each for each in agent.record.memories.all() if each.is_main or each.has_file or each.head_id]
    return sorted(memories, key=lambda each: (not each.is_main, not each.has_file, each.name))


def require_folder(agent: OpenAgent) -> None:
    if agent.record.gone:
        raise NotFound(f"The folder of {agent.id} is gone. Restore it from its history, or create it anew.")


def twin(agent: OpenAgent) -> Location | None:
    """The other agent of the same project, if there is one and the actor may see it."""
    other = Catalog().twin(agent.snapshot.location)
    if other is None:
        return None
    memory, _ = observing.observe(other)
    return other if access.role_of(agent.actor, memory.agent) else None


def authorised(memory: MemoryRecord, snapshot: Snapshot, actor: Actor) -> OpenAgent:
    record = memory.agent
    role = access.role_of(actor, record)
    if role is None:
        audit.record(actor.name, Action.REFUSAL, "Has no role on this agent", record)
        raise _unknown(snapshot.location.id if record.machine else record.folder)
    # Observing revokes an agent's tokens if it finds a new agent in the old one's folder.
    if actor.token and Token.objects.filter(pk=actor.token.pk, revoked_at__isnull=False).exists():
        raise Unauthorized("This token is revoked: its agent was made anew.")
    return OpenAgent(memory, snapshot, actor, role)


def _open_main(agent_id: str, actor: Actor) -> OpenAgent:
    catalog = Catalog()
    if actor.token and actor.token.agent:
        # An agent's token may name only that agent, so that no error can reveal another.
        record = actor.token.agent
        if agent_id not in _ids(catalog, record):
            raise _unknown(agent_id)
        return _open_record(catalog, record, actor)
    try:
        return authorised(*_find(catalog, agent_id), actor)
    except (NotFound, Ambiguous):
        if access.role_of(actor, None):
            raise
        raise _unknown(agent_id) from None  # those errors name roots and other agents


def _open_record(catalog: Catalog, record: AgentRecord, actor: Actor) -> OpenAgent:
    location = catalog.locate(Path(record.root), record.folder)
    if location is None:
        raise _unknown(record.agent_id)
    return authorised(*observing.observe(location), actor)


def _find(catalog: Catalog, agent_id: str) -> tuple[MemoryRecord, Snapshot]:
    try:
        return observing.observe(catalog.find(agent_id))
    except NotFound:
        wanted = printable(agent_id)
        names = wanted, wanted.rpartition("@")[0]
        for record in scanning.in_use(catalog).filter(folder__in=names, latest__isnull=False).order_by("pk"):
            if wanted in _ids(catalog, record) and (
                location := catalog.locate(Path(record.root), record.folder)
            ):
                return observing.observe(location)
        raise


def _ids(catalog: Catalog, record: AgentRecord) -> list[str]:
    qualified = f"{record.folder}@{catalog.label_of(Path(record.root), record.folder)}"
    return [qualified] if record.machine else [record.folder, qualified]


def _unknown(agent_id: str) -> NotFound:
    return NotFound(f"There is no agent {quoted(agent_id)} that you can see. Check the id.")
