"""Opening one agent: fetching it and checking the actor's role, in one call."""

from dataclasses import replace
from pathlib import Path

from django.db.models import Q

from memory.core import files
from memory.core.errors import Ambiguous, Forbidden, InvalidInput, NotFound, WunderlandError
from memory.core.messages import quoted
from memory.core.store.catalog import Catalog
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.core.text import printable
from memory.models import Action, AgentRecord, MemoryRecord, Token
from memory.services import access, audit, call_sql, purged_text
from memory.services.access import Actor, OpenAgent
from memory.services.call_sql import NO_CALLER, CallerName
from memory.services.index import catch_up, end_users, scan

_MOST_NAMED = 8


def open_agent(agent_id: str, actor: Actor, memory: str = "", user: str | None = None) -> OpenAgent:
    """Fetch and authorise in one call. It also opens a deleted agent or memory, for its history."""
    return at_memory(at_user(_open_main(agent_id, actor), user), memory)


def open_record(record: AgentRecord, actor: Actor, user: str | None = None) -> OpenAgent:
    """Open the agent by its root and folder, since its id changes if another agent gets the same name."""
    return at_user(_open_record(Catalog(), record, actor), user)


def open_memory(memory: MemoryRecord, actor: Actor) -> OpenAgent:
    if memory.end_user:
        return open_record(memory.agent, actor, memory.end_user.name)
    return at_memory(open_record(memory.agent, actor), memory.name)


def reopened(agent: OpenAgent) -> OpenAgent:
    """The same agent and memory, as they are now."""
    memory, snapshot = catch_up.observe(agent.snapshot.location)
    return replace(agent, memory=memory, snapshot=snapshot)


def open_for_call(
    agent: str | AgentRecord,
    actor: Actor,
    memory: str = "",
    user: str | None = None,
    caller_name: CallerName = NO_CALLER,
) -> OpenAgent:
    """Like `open_agent` or `open_record`, usually in one query. It updates the history, not the index."""
    main, location = _located(agent, actor, memory, user) or (None, None)
    rows = call_sql.memory_rows(location, caller_name) if location else None
    role = access.role_of(actor, rows.memory.agent) if rows and not rows.memory.agent.gone else None
    if main and location and rows and role:
        if location.user and (main_rows := call_sql.memory_rows(main)):  # a user gets the agent's memory too
            catch_up.for_call(main, main_rows)
        rows, snapshot = catch_up.for_call(location, rows)
        return OpenAgent(rows.memory, snapshot, actor, role, rows)
    # The agent is new, gone or not accessible, so take the slower path, which handles those cases.
    if isinstance(agent, str):
        return open_agent(agent, actor, memory, user)
    return at_memory(open_record(agent, actor, user), memory)


def locate(agent: str | AgentRecord, actor: Actor, memory: str, user: str | None) -> Location | None:
    """The location that `open_for_call` would open, with as few queries as possible. For reading only."""
    _, location = _located(agent, actor, memory, user) or (None, None)
    if location is None or (actor.token and actor.token.agent) or access.role_of(actor, None):
        return location
    record = AgentRecord.objects.filter(root=str(location.root), folder=location.name).first()
    return location if access.role_of(actor, record) else None


def _located(
    agent: str | AgentRecord, actor: Actor, memory: str, user: str | None
) -> tuple[Location, Location] | None:
    """The main memory and the requested one, found by the files alone. No person's role is checked."""
    catalog = Catalog()
    own = actor.token and actor.token.agent
    try:
        if own and (own.gone or (agent != own and agent not in _own_ids(catalog, own))):
            return None
        agent = own or agent
        main = (
            catalog.find(agent) if isinstance(agent, str) else catalog.locate(Path(agent.root), agent.folder)
        )
        if main is None or not main.listed:
            return None
        user = _user_for(actor.token, user)
        if memory in ("", main.memory):
            return main, main if user is None else main.of_user(user)
    except WunderlandError:
        return None
    return (main, main.of(memory)) if user is None and memory in main.runtime.memories() else None


def at_user(agent: OpenAgent, user: str | None) -> OpenAgent:
    """The same agent, at a user's memory. Every door uses this, so a bound token reaches no other user."""
    token = agent.actor.token
    try:
        user = _user_for(token, user)
    except Forbidden:
        audit.count_refusal(agent.actor.name, f"Token {token and token.pk} is for another user", agent.record)
        raise
    if user is None:
        return agent
    location = agent.snapshot.location.of_user(user)
    if files.stamp(location.memory_path) or agent.record.memories.filter(name=location.memory).exists():
        memory, snapshot = catch_up.observe(location)
    else:
        memory, snapshot = end_users.stand_in(agent.record, location), Snapshot.take(location)
    return replace(agent, memory=memory, snapshot=snapshot)


def at_numbered_user(agent: OpenAgent, number: int) -> OpenAgent:
    found = agent.record.end_users.filter(pk=number).first()
    if found is None:
        raise NotFound(f"{agent.id} has no user {number}. They may have been erased.")
    return at_user(agent, found.name)


def enrolled(agent: OpenAgent) -> OpenAgent:
    """Create the open user's rows if they have none. Call this before storing anything for the user."""
    if not end_users.is_stand_in(agent.memory):
        return agent
    purged_text.refuse_as_name(agent.snapshot.location.user or "", "The user's name")
    return reopened(agent)


def at_memory(agent: OpenAgent, name: str, *, may_be_new: bool = False) -> OpenAgent:
    """The same agent, at another of its memories. With no name, it stays where it is."""
    location = agent.snapshot.location
    if name in ("", location.memory) or (location.user and name == location.runtime.main):
        return agent  # for a user, their own memory is the main one
    runtime = location.runtime
    # A file that is only proposed so far has no version, but its proposal must open.
    is_known = Q(head__isnull=False) | Q(proposals__isnull=False)
    has_history = runtime.may_have(name) and agent.record.memories.filter(is_known, name=name).exists()
    if not has_history and name not in (names := runtime.memories()):
        # On some systems, a name that differs only by case is the same file.
        is_free = name.casefold() not in map(str.casefold, names)
        if not (may_be_new and is_free and runtime.may_have(name)):
            more = " and others" if len(names) > _MOST_NAMED else ""
            raise NotFound(
                f"{agent.id} has no memory {quoted(name)}. It has {', '.join(names[:_MOST_NAMED])}{more}."
            )
    memory, snapshot = catch_up.observe(location.of(name), new=may_be_new)
    return replace(agent, memory=memory, snapshot=snapshot)


def memories_of(agent: OpenAgent) -> list[MemoryRecord]:
    """The agent's memories, brought up to date: the main one, then the others, then the deleted ones."""
    runtime = agent.snapshot.runtime
    if len(runtime.in_prompt) == 1 and not (runtime.on_demand_folder or runtime.holds_all_rules):
        return [agent.memory]
    scan.refresh(agent.record, agent.snapshot.location)
    memories = [each for each in agent.record.own_memories if each.is_main or each.has_file or each.head_id]
    return sorted(memories, key=lambda each: (not each.is_main, not each.has_file, each.name))


def require_folder(agent: OpenAgent) -> None:
    if agent.record.gone:
        raise NotFound(
            f"The folder of {agent.id} is gone. Restore the memory from its history, or create the agent "
            "again."
        )


def require_agent(agent: OpenAgent) -> None:
    if agent.record.is_shared:
        raise InvalidInput(
            f"{agent.id} is a shared memory, which agents only read. Name an agent that it is attached to."
        )


def twin(agent: OpenAgent) -> Location | None:
    """The other agent of the same project, if there is one and the actor may see it."""
    other = Catalog().twin(agent.snapshot.location)
    if other is None:
        return None
    memory, _ = catch_up.observe(other)
    return other if access.role_of(agent.actor, memory.agent) else None


def authorised(memory: MemoryRecord, snapshot: Snapshot, actor: Actor) -> OpenAgent:
    record = memory.agent
    role = access.role_of(actor, record)
    if role is None:
        audit.record(actor.name, Action.REFUSAL, "Has no role on this agent", record)
        raise _unknown(snapshot.location.id if record.machine or record.is_shared else record.folder)
    return OpenAgent(memory, snapshot, actor, role)


def _user_for(token: Token | None, named: str | None) -> str | None:
    """The user that a request is for. A bound token implies its user, and may not name another."""
    if token is None or token.end_user is None:
        return named
    if named not in (None, token.end_user.name):
        raise Forbidden("This token is bound to another user. Leave the user out, or use that user's token.")
    return token.end_user.name


def _open_main(agent_id: str, actor: Actor) -> OpenAgent:
    catalog = Catalog()
    if actor.token and actor.token.agent:
        # An agent's token may name only that agent, so that no error can reveal another.
        record = actor.token.agent
        if agent_id not in _own_ids(catalog, record):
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
    location.runtime.refresh()
    return authorised(*catch_up.observe(location), actor)


def _find(catalog: Catalog, agent_id: str) -> tuple[MemoryRecord, Snapshot]:
    try:
        found = catalog.find(agent_id)
        found.runtime.refresh()
        return catch_up.observe(found)
    except NotFound:
        wanted = printable(agent_id)
        names = wanted, wanted.rpartition("@")[0]
        for record in scan.in_use(catalog).filter(folder__in=names, latest__isnull=False).order_by("pk"):
            if wanted in _ids(catalog, record) and (
                location := catalog.locate(Path(record.root), record.folder)
            ):
                return catch_up.observe(location)
        raise


def _ids(catalog: Catalog, record: AgentRecord) -> list[str]:
    qualified = f"{record.folder}@{catalog.label_of(Path(record.root), record.folder)}"
    return [qualified] if record.machine or record.is_shared else [record.folder, qualified]


def _own_ids(catalog: Catalog, record: AgentRecord) -> list[str]:
    """The ids that the agent's own token may use. They include its id from before a rename."""
    return [*_ids(catalog, record), Path(record.renamed_from or record.folder).name]


def _unknown(agent_id: str) -> NotFound:
    return NotFound(f"There is no agent {quoted(agent_id)} that you can see. Check the id.")
