"""Links each of a machine's agents to an agent on the server, and tracks which versions each side has."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from memory.core import limits
from memory.core.environment import environment
from memory.core.errors import AlreadyExists, Forbidden, InvalidInput, LimitExceeded, NotFound
from memory.core.messages import quoted, shorten
from memory.core.runtimes.base import Runtime, is_plain_name
from memory.core.runtimes.registry import runtime_named
from memory.core.store import mirrors
from memory.core.store.catalog import Catalog, mirror_location
from memory.core.store.mirrors import Profile
from memory.core.text import printable, version_of
from memory.models import Action, AgentRecord, Link, Machine, MemoryRecord, Role, Source, Token
from memory.services import audit, purged_text, transactions
from memory.services.access import Actor, OpenAgent
from memory.services.agents import fleet, open_agents
from memory.services.index import catch_up, scan

MAIN = ""  # stands for the main memory, whose name may differ between two machines

_MOST_PROBLEMS = 10  # stored for each link
_RULES_ARE_NOT_JOINED = (
    "A project's rules cannot be joined, because git keeps them up to date. Sync each checkout separately."
)


@dataclass(frozen=True)
class Syncing:
    """An authenticated machine. It acts with its owner's rights."""

    actor: Actor
    machine: Machine


def note_seen(machine: Machine) -> None:
    with transactions.atomic_without_fsync():
        Machine.objects.filter(pk=machine.pk).update(last_seen_at=timezone.now())


def revisions(machine_ids: Collection[int]) -> dict[int, int]:
    return dict(Machine.objects.filter(pk__in=machine_ids).values_list("pk", "revision"))


def check_protocol(protocol: int) -> None:
    """Refuse another protocol. Every release of `sync` stops on `Forbidden`, and changes no file."""
    if protocol != mirrors.PROTOCOL:
        raise Forbidden(mirrors.UPGRADE_MACHINE if protocol < mirrors.PROTOCOL else mirrors.UPGRADE_SERVER)


def check_computer(machine: Machine, identity: Sequence[str]) -> None:
    """Refuse a second computer with the same token. Its agents would merge with the first one's by name."""
    digests = [version_of(printable(part)) for part in identity if part]
    if not digests or digests == machine.computer:
        return
    if machine.computer and set(digests).isdisjoint(machine.computer) and machine.links.exists():
        raise Forbidden(
            f"Nothing was synced: this token is for “{machine}”, which is a different computer. Under "
            f"Machines, add this computer with its own name. If it replaces “{machine}”, revoke that "
            "machine and add its name again."
        )
    Machine.objects.filter(pk=machine.pk).update(computer=digests)


def state(syncing: Syncing) -> dict[str, Any]:
    """What `sync` starts a round with: each memory's latest mark, and the mark that has arrived there."""
    machine = syncing.machine  # its revision was read before the marks, so no change is missed
    links = [(link, link.agent) for link in _usable(syncing).select_related("agent__main") if link.agent]
    marks: dict[int, dict[str, str]] = defaultdict(dict)
    memories = MemoryRecord.objects.filter(agent__links__machine=machine, end_user=None, head__isnull=False)
    records = {record.pk: record for _, record in links}
    for memory in memories.select_related("head").only("agent", "name", "head"):
        if record := records.get(memory.agent_id):
            memory.agent = record
            marks[record.pk][_sent_name(record, memory.name)] = mark_of(memory)
    agents = {
        link.local_id: {
            "id": record.agent_id,
            "key": record.pk,
            "gone": record.gone,
            "rules": bool(record.main and record.main.is_rules and not link.is_joined),
            "marks": marks[record.pk],
            "profile": None if link.is_joined else _stored_digest(machine, link.local_id),
            "problems": link.problems,
            "arrived": None
            if link.arrived is None
            else {_sent_name(record, name): mark for name, mark in link.arrived.items()},
        }
        for link, record in links
    }
    stopped = machine.links.filter(Q(agent=None) | Q(agent__archived=True)).select_related("agent")
    return {
        "protocol": mirrors.PROTOCOL,
        "machine": machine.name,
        "key": machine.key.hex,
        "owner": syncing.actor.name,
        "revision": machine.revision,
        "agents": agents,
        "stopped": {link.local_id: _why_stopped(link) for link in stopped},
    }


def mark_of(memory: MemoryRecord) -> str:
    """The mark of a memory's latest version, or "" if the file was lost, so that a machine sends it again.

    A deliberate deletion has a mark like any other version.
    """
    head = memory.head
    if head is None:
        return ""
    record = memory.agent
    is_deliberate = not record.machine and not record.gone and not memory.is_main
    return "" if head.deleted and head.source == Source.OUTSIDE and not is_deliberate else head.mark


def link(syncing: Syncing, local_id: str, profile: Profile, joining: str = "") -> OpenAgent:
    """Create or update the server's copy of a machine's agent, or link it to the agent that it joins."""
    if not is_plain_name(local_id):
        raise InvalidInput(f"{quoted(local_id)} cannot be a synced agent's id. Rename its folder.")
    machine = syncing.machine
    existing = machine.links.select_related("agent").filter(local_id=local_id).first()
    if existing and not joining and (why := _why_stopped(existing)):
        raise InvalidInput(why)
    if existing is None and machine.links.exclude(agent=None).count() >= limits.MACHINE_AGENTS:
        raise LimitExceeded(f"A machine is limited to {limits.MACHINE_AGENTS} agents. Name those to sync.")
    has_rules = bool(profile.rules and profile.rules.files)
    if joining and has_rules:
        raise InvalidInput(_RULES_ARE_NOT_JOINED)
    if joining:
        agent = open_agents.open_agent(joining, syncing.actor)
    elif existing and existing.agent and existing.is_joined and not has_rules:
        agent = open_agents.open_record(existing.agent, syncing.actor)
    else:
        agent = _own_copy(syncing, local_id, profile)
    _attach(machine, local_id, runtime_named(profile.runtime), agent)
    return agent


def joinable(actor: Actor) -> list[Link]:
    """The links that the actor could join. Empty unless at least two of their machines sync."""
    memories = _of_own_machines(actor).filter(agent__archived=False, agent__main__is_rules=False)
    links = list(memories.order_by("machine__name", "local_id"))
    return links if len({link.machine_id for link in links}) > 1 else []


def join(actor: Actor, link_id: int, other_id: int) -> tuple[Link, OpenAgent]:
    """Make one link sync with the agent of another. Only a machine's owner may, as its files will change."""
    found, other = (_of_own_machines(actor).filter(pk=pk).first() for pk in (link_id, other_id))
    if not (found and found.agent and other and other.agent):
        raise InvalidInput("Choose two agents that your own machines sync.")
    if found.machine_id == other.machine_id:
        raise InvalidInput(f"Both agents are on {found.machine}. Choose agents on two different machines.")
    if found.agent_id == other.agent_id:
        raise AlreadyExists("Those two are joined already.")
    agent = open_agents.open_record(other.agent, actor)
    _attach(found.machine, found.local_id, found.agent.kind, agent)
    return found, agent


def send_again(actor: Actor, link_id: int) -> Link:
    """Forget that an agent was deleted here, so that its machine sends it as a new one."""
    found = Link.objects.filter(pk=link_id, machine__owner=actor.user, agent=None).first()
    if found is None:
        raise InvalidInput(
            "That agent is not among the deleted agents of your machines. It may already be syncing again."
        )
    with transaction.atomic():
        found.delete()
        audit.record(actor.name, Action.ACCESS, f"Let {found.machine} send {found.local_id} again")
        _wake(found.machine_id)
    return found


def _attach(machine: Machine, local_id: str, theirs: type[Runtime], agent: OpenAgent) -> None:
    """Link a machine's agent to `agent`. A copy that no machine syncs any more is archived."""
    agent.require(Role.EDITOR)
    open_agents.require_agent(agent)
    ours = agent.snapshot.runtime
    if theirs.name != ours.name and not (theirs.documented and ours.documented):
        raise InvalidInput(
            f"{agent.id} uses {ours.name}, and this agent uses {theirs.name}. Only agents of the same "
            "runtime can be joined."
        )
    if other := machine.links.filter(agent=agent.record).first():
        if other.local_id == local_id:
            return
        raise AlreadyExists(f"{agent.id} already syncs with “{other.local_id}” on {machine}. Choose another.")
    former = AgentRecord.objects.filter(links__machine=machine, links__local_id=local_id).first()
    is_own_copy = (agent.record.machine, agent.record.folder) == (machine.name, local_id)
    if agent.snapshot.rules_file is not None and not is_own_copy:
        raise InvalidInput(_RULES_ARE_NOT_JOINED)
    if agent.record.archived and not is_own_copy:
        raise InvalidInput(f"{agent.id} is archived, so it is not synced. Unarchive it, or choose another.")
    with transaction.atomic():
        fields: dict[str, Any] = {"agent": agent.record, "arrived": None, "problems": {}}
        Link.objects.update_or_create(machine=machine, local_id=local_id, defaults=fields)
        AgentRecord.objects.filter(pk=agent.record.pk).update(archived=False)
        audit.record(agent.actor.name, Action.ACCESS, f"Syncs with {local_id} on {machine}", agent.record)
        if former and former.machine and not former.links.exists():
            AgentRecord.objects.filter(pk=former.pk).update(archived=True)
            audit.record(agent.actor.name, Action.AGENT, f"Archived, as {machine} joined another", former)
        _wake(machine.pk)


def opened(syncing: Syncing, local_id: str) -> tuple[Link, OpenAgent]:
    usable = _usable(syncing).select_related("agent")
    found = usable.filter(local_id=local_id).first() if local_id.isprintable() else None
    if found is None or found.agent is None:
        raise NotFound(
            f"{quoted(local_id)} is not synced from this machine, or its owner may no longer edit it."
        )
    return found, open_agents.open_record(found.agent, syncing.actor)


def memory_named(agent: OpenAgent, sent_name: str) -> MemoryRecord | None:
    """The memory that a machine names, or None if the server has no file or history of that exact name."""
    name = sent_name or agent.memory.name
    runtime = agent.snapshot.runtime
    memories = agent.record.own_memories.filter(name=name, head__isnull=False)
    if not runtime.may_have(name):
        return None
    if not memories.exists() and name in runtime.memories():
        open_agents.at_memory(agent, name)  # opening a new file records its first version
    return memories.first()


def note_arrived(
    syncing: Syncing, local_id: str, marks: Mapping[str, str], problems: Mapping[str, str]
) -> None:
    found, agent = opened(syncing, local_id)
    main = agent.snapshot.runtime.main
    named = {name or main: mark for name, mark in marks.items() if mark.isprintable()}
    known = agent.record.own_memories.values_list("name", flat=True)
    reported = {
        shorten(printable(name), 255): purged_text.scrubbed(shorten(printable(problem), 500))
        for name, problem in islice(problems.items(), _MOST_PROBLEMS)
    }
    with transactions.atomic_without_fsync():
        Link.objects.filter(pk=found.pk).update(
            arrived={name: named[name] for name in known if name in named}, problems=reported
        )
        if reported.keys() != found.problems.keys():
            _wake(found.machine_id)


def _usable(syncing: Syncing) -> QuerySet[Link]:
    return syncing.machine.links.filter(
        agent__in=fleet.visible(syncing.actor, Role.EDITOR), agent__archived=False
    )


def _of_own_machines(actor: Actor) -> QuerySet[Link]:
    machines = Token.objects.active().filter(machine__owner=actor.user).values("machine")
    links = Link.objects.filter(machine__in=machines, agent__in=fleet.visible(actor, Role.EDITOR))
    return links.select_related("machine", "agent")


def _stored_digest(machine: Machine, local_id: str) -> str:
    """The digest of the profile in our copy of a machine's agent. Empty if it is lost or damaged."""
    profile = mirrors.read(environment().machines_dir / machine.name / local_id)
    return profile.digest if profile else ""


def _why_stopped(link: Link) -> str:
    """Why an agent no longer syncs. Empty unless someone deleted or archived it on the server."""
    if link.agent is None:
        return (
            "This agent was deleted on the server. To send it again, choose “Sync it again” under Machines."
        )
    if link.agent.archived:
        return "This agent is archived on the server. It will sync again once it is unarchived."
    return ""


def _wake(machine_id: int) -> None:
    """Tell a waiting `sync`, and an open Machines page, to look again."""
    Machine.objects.filter(pk=machine_id).update(revision=F("revision") + 1)


def _sent_name(record: AgentRecord, name: str) -> str:
    return MAIN if name in record.memory_names[:1] else name


def _own_copy(syncing: Syncing, local_id: str, profile: Profile) -> OpenAgent:
    name = syncing.machine.name
    root = environment().machines_dir / name
    for other in Catalog().machines.get(root, ()):
        if other != local_id and other.casefold() == local_id.casefold():
            raise AlreadyExists(f"“{local_id}” differs from the synced “{other}” only by case. Rename one.")
    location = mirror_location(name, local_id, profile)
    if location.memory != profile.main or not set(profile.reports) <= set(location.runtime.in_prompt):
        raise InvalidInput(
            f"{location.runtime.title} has no such memories. Install the server's release on this machine."
        )
    known = AgentRecord.objects.filter(root=str(root), folder=local_id).first()
    if known and (known.memory_names[0], known.kind.layout) != (profile.main, location.runtime.layout):
        raise AlreadyExists(f"{location.id} is an agent of another kind. Give this agent a different id.")
    mirrors.write(location.folder, profile)
    agent = open_agents.authorised(*catch_up.observe(location, new=True), syncing.actor)
    if known:
        scan.refresh(agent.record, location)  # the profile sets each memory's limit
    else:
        AgentRecord.objects.filter(pk=agent.record.pk).update(owner=syncing.actor.user)
    return agent
