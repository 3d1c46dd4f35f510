"""How long a session lives, and how many an agent may have."""

from datetime import datetime, timedelta

from django.db.models import Max, Q
from django.utils import timezone

from memory.core import limits
from memory.core.names import RUN_PREFIX
from memory.models import Activity, Caller, Happening, LiveBuffer
from memory.services.access import OpenAgent
from memory.services.sessions import activity

IDLE_LIFETIME = timedelta(hours=24)


def idle_since() -> datetime:
    """A session that was last used before this moment has ended."""
    return timezone.now() - IDLE_LIFETIME


def make_room_for_caller(agent: OpenAgent, session: str) -> None:
    """End the longest idle sessions if there is no room for this one. Each user has their own limit."""
    callers = Caller.objects.filter(
        _rivals(session), memory__in=agent.memories, last_seen_at__gt=idle_since()
    )
    latest_first = (
        callers.values("session").annotate(at=Max("last_seen_at"), row=Max("pk")).order_by("-at", "-row")
    )
    if surplus := [each["session"] for each in latest_first[limits.SESSIONS_PER_AGENT - 1 :]]:
        _forget_callers(agent, surplus)
        # An adapter's run may store nothing, so it must not evict a conversation's buffer.
        if agent.may_edit and not session.startswith(RUN_PREFIX):
            _drop_buffers(agent, surplus)


def make_room_for_buffer(agent: OpenAgent, session: str) -> None:
    latest_first = LiveBuffer.objects.filter(agent.scope, _rivals(session)).order_by("-used_at")
    if surplus := list(latest_first.values_list("session", flat=True)[limits.SESSIONS_PER_AGENT - 1 :]):
        _drop_buffers(agent, surplus)


def end(agent: OpenAgent, session: str) -> None:
    """End a session. Whoever uses its name next has an empty buffer, and has seen nothing."""
    _forget_callers(agent, [session])
    _drop_buffers(agent, [session])


def _rivals(session: str) -> Q:
    """The other sessions under the same limit. Adapters generate many, so theirs are counted separately."""
    is_made_up = Q(session__startswith=RUN_PREFIX)
    return (is_made_up if session.startswith(RUN_PREFIX) else ~is_made_up) & ~Q(session=session)


def _forget_callers(agent: OpenAgent, sessions: list[str]) -> None:
    Caller.objects.filter(memory__in=agent.memories, session__in=sessions).delete()


def _drop_buffers(agent: OpenAgent, sessions: list[str]) -> None:
    rows = LiveBuffer.objects.filter(agent.scope, session__in=sessions)
    for row in rows:
        entries = [Activity(kind=Happening.EVICTED, text=item["content"]) for item in row.items]
        activity.log(agent, row.session, entries)
    rows.delete()
