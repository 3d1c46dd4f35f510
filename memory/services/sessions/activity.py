"""A bounded log of what happened in each session."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from django.db.models import Count, Min, Q, QuerySet
from django.utils import timezone

from memory.core.buffer.model import BufferResult, Item
from memory.core.messages import plural, shorten
from memory.core.store import unrecorded
from memory.core.text import printable, split_lines
from memory.core.writes.result import Written
from memory.models import Activity, AgentRecord, Caller, Happening
from memory.services import call_sql, database
from memory.services.access import OpenAgent

ENTRIES_PER_SESSION = 200
CALLS_BETWEEN_TRIMS = 20
KEPT_FOR = timedelta(days=30)

_QUOTED_LINES = 3
# Far more than a page shows. A secret that is cut in two here would not be masked, so it must lie beyond what
# is shown.
_QUOTED_CHARACTERS = 1_000


@dataclass(frozen=True)
class SessionSummary:
    name: str
    ways_in: list[str]
    last_seen_at: datetime
    has_read: bool


def entry_for(agent: OpenAgent, session: str, entry: Activity) -> Activity:
    """Set the entry's agent, user and session, without saving it."""
    entry.agent_id = agent.record.pk
    entry.end_user_id = agent.memory.end_user_id
    entry.session = session
    entry.text = printable(entry.text)
    return entry


def log(agent: OpenAgent, session: str, entries: Sequence[Activity]) -> None:
    if not entries:
        return
    for entry in entries:
        call_sql.insert(entry_for(agent, session, entry))
    trim(agent, session)


def trim(agent: OpenAgent, session: str) -> None:
    own = Activity.objects.filter(agent.scope, session=session)
    for last in own.order_by("-pk").values_list("pk", flat=True)[ENTRIES_PER_SESSION:][:1]:
        own.filter(pk__lte=last).delete()


def with_what_was_stored(outcome: str, writes: Sequence[Written], items: Sequence[Item]) -> str:
    """The log text for a call: its outcome, followed by the first few lines or items that it stored."""
    added: Counter[str] = Counter()
    removed: Counter[str] = Counter()
    for written in writes:
        before, after = (
            Counter(filter(str.strip, split_lines(text))) for text in (written.before, written.text)
        )
        added += after - before
        removed += before - after
    summary = [outcome]
    if added:
        summary.append(f"{plural(added.total(), 'line')} added")
    if removed:
        summary.append(f"{plural(removed.total(), 'line')} removed")
    stored = list(added) or [line for item in items for line in split_lines(item.content)]
    quoted = [shorten(line, _QUOTED_CHARACTERS) for line in stored[:_QUOTED_LINES]]
    return "\n".join([", ".join(summary), *quoted])


def log_departures(agent: OpenAgent, session: str, result: BufferResult) -> None:
    """Log the items that a change took out of the buffer."""
    kinds = {
        Happening.EVICTED: result.evicted,
        Happening.EXPIRED: result.expired,
        Happening.REMOVED: result.removed,
    }
    departures = [Activity(kind=kind, text=item.content) for kind, items in kinds.items() for item in items]
    log(agent, session, departures)


def entries(agent: OpenAgent, session: str = "") -> QuerySet[Activity]:
    found = Activity.objects.filter(agent.scope).order_by("-pk")
    return found.filter(session=printable(session)) if session else found


def complete_since(record: AgentRecord, scope: Q) -> datetime | None:
    """The time before which this part of an agent's log may have lost entries. None if it has them all."""
    cutoff = timezone.now() - KEPT_FOR
    per_session = (
        Activity.objects.filter(scope)
        .values("end_user", "session")
        .annotate(count=Count("pk"), oldest=Min("created_at"))
    )
    starts = list(per_session.filter(count__gte=ENTRIES_PER_SESSION).values_list("oldest", flat=True))
    if record.first_seen_at is None or record.first_seen_at < cutoff:
        starts.append(cutoff)
    return max(starts, default=None)


def sessions(agent: OpenAgent) -> list[SessionSummary]:
    """The sessions that an agent has connected through, the latest first."""
    summaries = []
    by_session = Caller.objects.filter(memory__in=agent.memories).defer("seen").order_by("session")
    for name, group in groupby(by_session, lambda caller: caller.session):
        callers = list(group)
        latest = max(caller.last_seen_at for caller in callers)
        summaries.append(
            SessionSummary(name, sorted({c.label for c in callers}), latest, any(c.has_read for c in callers))
        )
    return sorted(summaries, key=lambda summary: summary.last_seen_at, reverse=True)


def drop_old() -> None:
    unrecorded.drop_old()
    cutoff = timezone.now() - KEPT_FOR
    database.delete_if_any(Activity.objects.filter(created_at__lt=cutoff))
    database.delete_if_any(Caller.objects.filter(last_seen_at__lt=cutoff))
