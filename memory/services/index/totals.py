"""What an agent's row says of all its memories together. The lists and the inbox read only that."""

from collections.abc import Sequence

from memory.models import AgentRecord, Attention, MemoryRecord

_SUMMED = ("name", "lines_cut", "problem", "attention", "has_secret", "unreviewed", "risk", "waiting_since")


def save(memory: MemoryRecord) -> None:
    """Save a memory, and its agent with new totals. The caller has locked the agent's row."""
    memory.save()
    agent = memory.agent
    memories = [memory]
    if not agent.kind.documented:  # one of those has no other memory
        others = agent.memories.exclude(pk=memory.pk).only("agent", *_SUMMED)
        memories += others.exclude(attention=Attention.FINE, has_secret=False, waiting_since=None)
    sum_up(agent, memories)
    agent.save()


def sum_up(agent: AgentRecord, memories: Sequence[MemoryRecord]) -> None:
    agent.lines_cut = sum(memory.lines_cut for memory in memories)
    agent.problem = min((memory.problem for memory in memories if memory.problem), default="")
    agent.attention = max(memory.attention for memory in memories)
    agent.has_secret = any(memory.has_secret for memory in memories)
    agent.unreviewed = any(memory.unreviewed for memory in memories)
    agent.risk = max(memory.risk for memory in memories)
    agent.waiting_since = min(
        (memory.waiting_since for memory in memories if memory.waiting_since), default=None
    )
