"""Live buffers: one for each agent and session, kept in the database."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from fractions import Fraction
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.core import limits
from memory.core.buffer.consolidation import CONSOLIDATED, DEFAULT_SECTION, consolidated_text
from memory.core.buffer.model import Buffer, BufferResult, BufferType, Item, Priority
from memory.core.errors import InvalidInput, LimitExceeded, NotFound
from memory.models import AgentRecord, LiveBuffer, Policy, Role
from memory.services import purged_text
from memory.services.access import OpenAgent, as_itself
from memory.services.prepared import prepared
from memory.services.sessions import activity
from memory.services.writes import writing

DEFAULT_SESSION = "default"
IDLE_LIFETIME = timedelta(hours=24)
TOO_MANY_SESSIONS = (
    f"An agent is limited to {limits.SESSIONS_PER_AGENT:,} live sessions. "
    "Use one of them, or wait: a session ends after 24 idle hours."
)


@dataclass(frozen=True)
class SessionBuffer:
    session: str
    buffer: Buffer
    last: BufferResult  # what the last change took out


def checked_session(session: str) -> str:
    session = session.strip() or DEFAULT_SESSION
    if len(session) > limits.SESSION_CHARACTERS or not session.isprintable():
        raise InvalidInput(
            f"A session's name must be printable text of at most {limits.SESSION_CHARACTERS} characters."
        )
    return session


def load(agent: OpenAgent, session: str) -> SessionBuffer:
    session = checked_session(session)
    row = _row(agent, session)
    buffer = _buffer(agent, row)
    shed = buffer.evict()  # the config may have lowered the capacity since the last change
    if row is None:
        return SessionBuffer(session, buffer, BufferResult())
    last = BufferResult(evicted=(*_items(row.evicted), *shed), expired=tuple(_items(row.expired)))
    return SessionBuffer(session, buffer, last)


def sessions(agent: OpenAgent) -> list[str]:
    """The live sessions, the most recently used first."""
    return list(_live(agent).order_by("-used_at").values_list("session", flat=True))


def revision(agent: OpenAgent) -> str:
    """Differs after any change to any of the agent's buffers."""
    return "".join(str(used_at) for (used_at,) in _last_used(agent.record.pk, _idle_since()))


def change(
    agent: OpenAgent, session: str, act: Callable[[Buffer], BufferResult]
) -> tuple[BufferResult, Buffer]:
    """Apply one change, safely against other threads and processes."""
    agent.require(Role.EDITOR)
    session = checked_session(session)
    with transaction.atomic():
        AgentRecord.objects.select_for_update().only("pk").get(pk=agent.record.pk)
        row = _row(agent, session) or _new_row(agent, session)
        buffer = _buffer(agent, row)
        shed = buffer.evict()
        outcome = act(buffer)
        if outcome.item:
            purged_text.refuse_purged("\n".join([outcome.item.content, *outcome.item.tags]))
        outcome = replace(outcome, evicted=shed + outcome.evicted)
        row.items = [_stored(item) for item in buffer.items]
        row.evicted = [_stored(item) for item in outcome.evicted]
        row.expired = [_stored(item) for item in outcome.expired]
        row.used_at = timezone.now()
        row.save()
        activity.log_departures(agent, session, outcome)
    return outcome, buffer


def tick(agent: OpenAgent, session: str) -> list[writing.Saved]:
    """Let one tick pass, and consolidate what has become due."""
    _, buffer = change(agent, session, Buffer.tick)
    due = [] if agent.record.policy == Policy.FROZEN else buffer.due
    return [consolidate(as_itself(agent), session, item.id) for item in due]


def consolidate(
    agent: OpenAgent, session: str, item_id: str, section: str = DEFAULT_SECTION
) -> writing.Saved:
    """Append a candidate to the memory file, once."""
    buffer = load(agent, session).buffer
    saved = writing.change(
        agent,
        lambda now: consolidated_text(now.snapshot.text, buffer, item_id, section),
        note=CONSOLIDATED,
    )
    with suppress(NotFound):  # it expired in between
        change(agent, session, lambda latest: latest.mark_consolidated(item_id))
    return saved


def drop_idle() -> None:
    idle = LiveBuffer.objects.filter(used_at__lte=_idle_since())
    if idle.exists():
        idle.delete()


def _idle_since() -> datetime:
    return timezone.now() - IDLE_LIFETIME


def _live(agent: OpenAgent) -> QuerySet[LiveBuffer]:
    return agent.record.buffers.filter(used_at__gt=_idle_since())


def _row(agent: OpenAgent, session: str) -> LiveBuffer | None:
    return next(iter(_rows(agent.record.pk, session, _idle_since())), None)


@prepared
def _rows(agent_id: int, session: str, since: datetime) -> QuerySet[LiveBuffer]:
    return LiveBuffer.objects.filter(agent=agent_id, session=session, used_at__gt=since)


@prepared
def _last_used(agent_id: int, since: datetime) -> QuerySet[LiveBuffer, tuple[datetime]]:
    live = LiveBuffer.objects.filter(agent=agent_id, used_at__gt=since)
    return live.order_by("-used_at").values_list("used_at")[:1]


def _new_row(agent: OpenAgent, session: str) -> LiveBuffer:
    drop_idle()
    if agent.record.buffers.count() >= limits.SESSIONS_PER_AGENT:
        raise LimitExceeded(TOO_MANY_SESSIONS)
    return LiveBuffer(agent=agent.record, session=session)


def _buffer(agent: OpenAgent, row: LiveBuffer | None) -> Buffer:
    return Buffer(agent.snapshot.config.tuning, _items(row.items) if row else [])


def _stored(item: Item) -> dict[str, Any]:
    return asdict(item) | {"activation": str(item.activation)}


def _items(stored: list[dict[str, Any]]) -> list[Item]:
    readers = {"buffer_type": BufferType, "priority": Priority, "tags": tuple, "activation": Fraction}
    return [
        Item(**fields | {name: read(fields[name]) for name, read in readers.items()}) for fields in stored
    ]
