"""How long a session lives, and how many an agent may have."""

from datetime import datetime, timedelta

from django.utils import timezone

from memory.core import limits
from memory.core.errors import LimitExceeded
from memory.models import Caller, LiveBuffer
from memory.services.access import OpenAgent

IDLE_LIFETIME = timedelta(hours=24)


def idle_since() -> datetime:
    """A session that was last used before this moment has ended."""
    return timezone.now() - IDLE_LIFETIME


def admit(agent: OpenAgent, session: str) -> None:
    """Check that there is room. A live one has a recent caller or buffer. Each user has their own."""
    calling = Caller.objects.filter(memory__in=agent.memories, last_seen_at__gt=idle_since()).exclude(
        session=session
    )
    buffered = LiveBuffer.objects.filter(agent.scope, used_at__gt=idle_since()).exclude(session=session)
    if calling.values("session").union(buffered.values("session")).count() >= limits.SESSIONS_PER_AGENT:
        raise LimitExceeded(
            f"An agent is limited to {limits.SESSIONS_PER_AGENT:,} live sessions. "
            "Use one of them, or wait: a session ends after 24 idle hours."
        )
