"""Shared memories: attaching one to agents, and what it costs each of them."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from django.db.models import QuerySet

from memory.core.errors import Conflict, InvalidInput, NotFound, WunderlandError
from memory.core.messages import plural
from memory.core.prompt.parts import MemoryPart, excess, is_cut_beside_a_user, shared_label
from memory.core.runtimes.cut_modes import View
from memory.core.runtimes.registry import all_runtimes
from memory.core.store import read_only_memories
from memory.core.store.catalog import Catalog
from memory.core.store.shared import SharedFile
from memory.core.store.snapshot import Snapshot
from memory.models import AgentRecord, Role
from memory.services import access
from memory.services.access import Actor, OpenAgent
from memory.services.agents import agent_settings, fleet, open_agents

_MOST_WEIGHED = 300
_MOST_LISTED = 50


@dataclass(frozen=True)
class Subscriber:
    """An agent that gets a shared memory, and by how many tokens its memories then exceed its limit."""

    record: AgentRecord
    excess_now: int
    excess: int  # with the draft
    cut_for_some_users: bool  # whether lines are left out for users whose own memories are long
    through_its_runtime: bool  # whether its runtime builds the prompt, which then has no shared memory
    may_detach: bool

    @property
    def is_pushed_over(self) -> bool:
        return self.excess > 0 and not self.excess_now


@dataclass(frozen=True)
class Readership:
    subscribers: list[Subscriber]  # the first few: those that the draft pushes over, then the fullest
    count: int  # all subscribers, including those that the actor cannot see
    pushed_over: int
    unweighed: int  # subscribers that were not measured, since this runs on each keystroke

    @property
    def unlisted(self) -> int:
        return self.count - len(self.subscribers)


def readable(actor: Actor) -> QuerySet[AgentRecord]:
    return fleet.visible(actor).filter(runtime=SharedFile.name, gone=False).order_by("folder")


def attach(shared: OpenAgent, record_ids: Collection[int]) -> int:
    """Attach the shared memory to all of these agents, or to none if any of them cannot take it."""
    name = _name_of(shared)
    open_agents.require_folder(shared)
    if shared.record.archived:
        raise Conflict(f"{shared.id} is archived, so nobody reviews its changes. Unarchive it first.")
    records = fleet.visible(shared.actor).filter(pk__in=record_ids).order_by("pk")
    agents = [open_agents.open_record(record, shared.actor) for record in records]
    if not agents:
        raise InvalidInput("Select at least one agent.")
    for agent in agents:
        agent.require(Role.REVIEWER)
        try:
            agent_settings.check_attachable(agent, name)
        except WunderlandError as error:
            raise Conflict(f"Nothing was attached, since {agent.id} cannot take it. {error}") from error
    new = [agent for agent in agents if name not in agent.snapshot.config.shared]
    for agent in new:
        agent_settings.set_attached(agent, name, True)
    return len(new)


def detach(agent: OpenAgent, name: str) -> None:
    """Detach a shared memory. This needs no role on it, and it need not even exist."""
    agent.require(Role.REVIEWER)
    if name not in agent.snapshot.config.shared:
        raise NotFound(f"That shared memory is not attached to {agent.id}. Reload the page.")
    agent_settings.set_attached(agent, name, False)


def require_detached(shared: OpenAgent, otherwise: str) -> None:
    """Raise if any agent still gets the shared memory. `otherwise` says what would happen to them."""
    if count := getting(shared).count():
        raise Conflict(f"{plural(count, 'agent')} {otherwise}. First detach the shared memory on its page.")


def getting(shared: OpenAgent) -> QuerySet[AgentRecord]:
    return getting_named(_name_of(shared))


def getting_named(name: str) -> QuerySet[AgentRecord]:
    # SQLite's `contains` ignores case, so the matches are checked again in Python.
    candidates = fleet.in_use().filter(shared_names__contains=f"/{name}/", gone=False)
    others = [pk for pk, names in candidates.values_list("pk", "shared_names") if f"/{name}/" not in names]
    return candidates.exclude(pk__in=others)


def could_get(shared: OpenAgent) -> QuerySet[AgentRecord]:
    """The agents that the actor could attach it to."""
    fleet.catch_up(shared.actor)
    documented = [name for name, kind in all_runtimes().items() if kind.documented]
    records = fleet.visible(shared.actor, Role.REVIEWER).filter(
        runtime__in=documented, machine="", gone=False, archived=False
    )
    return records.exclude(pk__in=getting(shared)).order_by("search_text", "pk")


def audience(shared: OpenAgent, draft: str) -> Readership:
    everyone = getting(shared)
    visible = everyone.filter(access.within_reach(shared.actor))
    reviewed = set(
        everyone.filter(access.within_reach(shared.actor, Role.REVIEWER)).values_list("pk", flat=True)
    )
    catalog = Catalog()
    subscribers = []
    for record in visible.order_by("-main__percent_used", "search_text")[:_MOST_WEIGHED]:
        if location := catalog.locate(Path(record.root), record.folder):
            snapshot = Snapshot.take(location, expected=False)
            subscribers.append(_subscriber(record, snapshot, _name_of(shared), draft, record.pk in reviewed))
    subscribers.sort(key=lambda each: (not each.is_pushed_over, -each.excess, each.record.search_text))
    return Readership(
        subscribers[:_MOST_LISTED],
        everyone.count(),
        sum(each.is_pushed_over for each in subscribers),
        max(0, visible.count() - _MOST_WEIGHED),
    )


def _subscriber(
    record: AgentRecord, snapshot: Snapshot, name: str, draft: str, may_detach: bool
) -> Subscriber:
    text = "" if snapshot.error else snapshot.text
    budget, counter = snapshot.budget_of_limit(View.STANDARD), snapshot.counter
    drafted = MemoryPart("", shared_label(name), draft)
    now = snapshot.parts(text)
    then = [*(part for part in now if part.shared != name), drafted]
    is_cut_for_users = False
    if record.user_count:
        own = read_only_memories.as_users_get_it(snapshot.location, text)
        others = [part for part in (*(each.part for each in snapshot.beside), own) if part.shared != name]
        is_cut_for_users = is_cut_beside_a_user(
            [*(part for part in others if part.text), drafted], budget, counter
        )
    by_runtime = snapshot.view is not View.STANDARD
    excesses = excess(now, budget, counter), excess(then, budget, counter)
    return Subscriber(record, *excesses, is_cut_for_users, by_runtime, may_detach)


def _name_of(shared: OpenAgent) -> str:
    if not shared.record.is_shared:
        raise InvalidInput(f"{shared.id} is an agent, and not a shared memory.")
    return shared.record.folder
