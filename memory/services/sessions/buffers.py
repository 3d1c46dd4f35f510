"""Live buffers: one for each agent and session, kept in the database."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from fractions import Fraction
from typing import Any

from django.db import Error, connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from memory.core.buffer.kinds import BufferType, Priority
from memory.core.buffer.model import Buffer, BufferResult, Item
from memory.core.names import RUN_PREFIX, checked_session
from memory.core.store.snapshot import Snapshot
from memory.core.tools.ticks import Tick
from memory.models import Activity, AgentRecord, Happening, LiveBuffer, Role
from memory.services import call_sql, purged_text, transactions
from memory.services.access import OpenAgent
from memory.services.sessions import activity, lifetime

_TOUCHED_EVERY = timedelta(minutes=1)


@dataclass(frozen=True)
class SessionBuffer:
    session: str
    buffer: Buffer
    last: BufferResult  # the items that the last change took out


def load(agent: OpenAgent, session: str) -> SessionBuffer:
    session = checked_session(session)
    row = _row(agent, session)
    buffer = _buffer(agent, row)
    shed = buffer.evict()  # the config may have lowered the capacity since the last change
    if row is None:
        return SessionBuffer(session, buffer, BufferResult())
    last = BufferResult(evicted=(*_items(row.evicted), *shed), expired=tuple(_items(row.expired)))
    return SessionBuffer(session, buffer, last)


def if_readable(snapshot: Snapshot, session: str) -> Buffer:
    """The buffer for a prompt that is served from the files. It is empty if the database is unreadable."""
    location = snapshot.location
    rows = LiveBuffer.objects.filter(
        agent__root=str(location.root),
        agent__folder=location.name,
        end_user__name=location.user,
        session=session,
        used_at__gt=lifetime.idle_since(),
    )
    stored = None
    with suppress(Error):
        stored = rows.values_list("items", flat=True).first()
    buffer = Buffer(snapshot.config.tuning, _items(stored or []))
    buffer.evict()
    return buffer


def sessions(agent: OpenAgent) -> list[str]:
    """The live sessions, the most recently used first."""
    return list(_live(agent).order_by("-used_at").values_list("session", flat=True))


def has_items(agent: OpenAgent) -> bool:
    """Whether any live session has an item. Most sessions never store one."""
    return _live(agent).exclude(items=[]).exists()


def revision(agent: OpenAgent) -> str:
    """A string that changes whenever one of the agent's buffers does."""
    return str(_live(agent).order_by("-used_at").values_list("used_at", flat=True).first() or "")


def change(
    agent: OpenAgent, session: str, act: Callable[[Buffer], BufferResult]
) -> tuple[BufferResult, Buffer]:
    """Apply one change. The buffer's row is locked meanwhile, against other threads and processes."""
    agent.require(Role.EDITOR)
    session = checked_session(session)
    if isinstance(act, Tick) and _has_nothing_to_age(agent, session):
        return BufferResult(), _buffer(agent, None)
    # A tick needs no fsync, since nothing is lost if a power cut undoes it.
    with transactions.atomic_without_fsync() if isinstance(act, Tick) else transactions.writing():
        row = _row(agent, session, for_update=True)
        if row is None and connection.features.has_select_for_update:  # SQLite has locked all of the database
            AgentRecord.objects.select_for_update().only("pk").get(pk=agent.record.pk)
            row = _row(agent, session, for_update=True)
        buffer = _buffer(agent, row)
        shed = buffer.evict()
        result = act(buffer)
        if result.item:
            purged_text.refuse_purged("\n".join([result.item.content, *result.item.tags]))
        result = replace(result, evicted=shed + result.evicted)
        if row is None and not buffer.items and session.startswith(RUN_PREFIX):
            return result, buffer
        if row is None:
            if agent.rows is None:  # for a call, `LiveWorkspace` has already checked the name
                purged_text.refuse_as_name(session, "The session's name")
            drop_idle(agent.scope, Q(session=session))  # the session may have an expired row
            lifetime.make_room_for_buffer(agent, session)
            row = LiveBuffer(agent=agent.record, end_user_id=agent.memory.end_user_id, session=session)
        row.items = [_stored(item) for item in buffer.items]
        row.evicted = [_stored(item) for item in result.evicted]
        row.expired = [_stored(item) for item in result.expired]
        row.used_at = timezone.now()
        if row.pk:
            call_sql.update(row, ["items", "evicted", "expired", "used_at"])
        else:
            call_sql.insert(row)
        activity.log_departures(agent, session, result)
    return result, buffer


def drop_idle(*conditions: Q) -> None:
    """Delete ended sessions' buffers. Their items are logged as expired, for "Why did it forget?"."""
    idle = LiveBuffer.objects.filter(*conditions, used_at__lte=lifetime.idle_since())
    if not idle.exists():  # on SQLite, even a delete that matches nothing takes the write lock
        return
    with transactions.writing():
        Activity.objects.bulk_create(
            Activity(
                agent_id=row.agent_id,
                end_user_id=row.end_user_id,
                session=row.session,
                kind=Happening.EXPIRED,
                text=item["content"],
            )
            for row in idle.select_for_update().exclude(items=[])
            for item in row.items
        )
        idle.delete()


def _has_nothing_to_age(agent: OpenAgent, session: str) -> bool:
    """Whether a tick can skip its write. An empty buffer is still saved each minute, to keep it alive."""
    row = _row(agent, session)
    if row is None:
        return session.startswith(RUN_PREFIX)
    return not (row.items or row.evicted or row.expired) and timezone.now() - row.used_at < _TOUCHED_EVERY


def _live(agent: OpenAgent) -> QuerySet[LiveBuffer]:
    return LiveBuffer.objects.filter(agent.scope, used_at__gt=lifetime.idle_since())


def _row(agent: OpenAgent, session: str, *, for_update: bool = False) -> LiveBuffer | None:
    row = call_sql.buffer(agent.memory, session, for_update=for_update)
    return row if row and row.used_at > lifetime.idle_since() else None


def _buffer(agent: OpenAgent, row: LiveBuffer | None) -> Buffer:
    return Buffer(agent.snapshot.config.tuning, _items(row.items) if row else [])


def _stored(item: Item) -> dict[str, Any]:
    return vars(item) | {"activation": str(item.activation)}


def _items(stored: list[dict[str, Any]]) -> list[Item]:
    items = []
    for fields in stored:
        typed: dict[str, Any] = {
            "buffer_type": BufferType(fields["buffer_type"]),
            "priority": Priority(fields["priority"]),
            "tags": tuple(fields["tags"]),
            "activation": Fraction(fields["activation"]),
        }
        items.append(Item(**fields | typed))
    return items
