"""What an agent's row says of all its memories together. The lists and the inbox read only that."""

from collections.abc import Iterable, Sequence

from django.db.models import Model

from memory.models import AgentRecord, Attention, MemoryRecord

_SUMMED = ("name", "lines_cut", "problem", "attention", "has_secret", "unreviewed", "risk", "waiting_since")


def values_of(row: Model) -> dict[str, object]:
    return {field.attname: getattr(row, field.attname) for field in row._meta.fields if not field.generated}


def save(memory: MemoryRecord, loaded: dict[str, object], agent_loaded: dict[str, object]) -> None:
    """Save what differs from the `values_of` a memory and its agent, with new totals for the agent.

    The caller has locked the agent's row.
    """
    memory.revision += 1
    _save_changes(memory, loaded)
    agent = memory.agent
    if agent.user_count:
        sum_up_users(agent)
    if not memory.end_user_id:
        sum_up(agent, [memory, *_others_that_count(memory)])
    _save_changes(agent, agent_loaded)


def _others_that_count(memory: MemoryRecord) -> Iterable[MemoryRecord]:
    if memory.agent.kind.documented:  # one of those has no other memory of its own
        return []
    others = memory.agent.memories.exclude(pk=memory.pk).only("agent", *_SUMMED)
    return others.exclude(attention=Attention.FINE, has_secret=False, waiting_since=None)


def _save_changes(row: Model, loaded: dict[str, object]) -> None:
    row.save(update_fields=[name for name, value in values_of(row).items() if value != loaded[name]])


def sum_up_users(agent: AgentRecord) -> None:
    """Each question is answered by an index, however many users there are."""
    risks = agent.memories.filter(end_user__isnull=False).order_by("-risk").values_list("risk", flat=True)
    agent.users_risk = risks.first() or 0
    agent.has_secret = agent.memories.filter(has_secret=True).exists()


def sum_up(agent: AgentRecord, memories: Sequence[MemoryRecord]) -> None:
    agent.lines_cut = sum(memory.lines_cut for memory in memories)
    agent.problem = min((memory.problem for memory in memories if memory.problem), default="")
    agent.attention = max(memory.attention for memory in memories)
    if not agent.user_count:
        agent.has_secret = any(memory.has_secret for memory in memories)
    agent.unreviewed = any(memory.unreviewed for memory in memories)
    agent.risk = max(memory.risk for memory in memories)
    agent.waiting_since = min(
        (memory.waiting_since for memory in memories if memory.waiting_since), default=None
    )
