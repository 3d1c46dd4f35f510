"""The list of an agent's end users."""

import re
from collections.abc import Iterable
from datetime import timedelta

from django.db.models import Case, Exists, F, OrderBy, OuterRef, Q, QuerySet, When
from django.utils import timezone

from memory.core.errors import Forbidden
from memory.core.prompt.cut import Gauge, limit_for
from memory.core.runtimes.cut_modes import View
from memory.core.text import printable
from memory.models import (
    Activity,
    AgentRecord,
    Caller,
    EndUser,
    Flag,
    LiveBuffer,
    MemoryRecord,
    Proposal,
    Token,
)
from memory.services import lookups
from memory.services.access import OpenAgent
from memory.services.index import end_users, scan, summary
from memory.services.index.prompt_sources import PromptSources

_UNUSED_FOR = timedelta(days=1)
_DROPPED_AT_ONCE = 200


def catch_up(agent: OpenAgent, *, however_many: bool = False) -> None:
    """Pick up users' memories that were written from outside. With many users, pages leave it to a scan."""
    record = agent.record
    scan.index_stale()
    if however_many or record.user_count <= scan.FEW_USERS:
        most = None if however_many else scan.FEW_USERS
        scan.users_of(record.pk, agent.snapshot.location, most)
        record.refresh_from_db(fields=["user_count"])


def listing(agent: OpenAgent, search: str = "") -> QuerySet[MemoryRecord]:
    """The users' memories: the one that the search names, then the riskiest, then the last changed."""
    if agent.actor.token and agent.actor.token.end_user_id:
        raise Forbidden("This token is bound to one user, so it cannot list the others.")
    words = lookups.search_words(search)
    found = Q(*(Q(end_user__search_text__contains=word) for word in words))
    order: list[OrderBy | str] = ["-risk", F("head").desc(nulls_last=True), "-pk"]
    if words:
        wanted = " ".join(words)
        numbered = re.fullmatch("(?:user )?([0-9]{1,9})", wanted)  # as the audit log and the webhook say it
        by_number = Q(end_user=int(numbered[1]) if numbered else 0)
        found |= by_number
        closeness = Case(
            When(end_user__name=printable(search), then=0),
            When(end_user__search_text=wanted, then=1),
            When(by_number, then=2),
            default=3,
        )
        order.insert(0, closeness.asc())
    memories = agent.record.memories.filter(found, end_user__isnull=False).select_related("end_user", "head")
    return memories.order_by(*order)


def with_sizes(agent: OpenAgent, memories: Iterable[MemoryRecord]) -> list[tuple[MemoryRecord, Gauge]]:
    """Each user's memory with its size, which includes the other memories that count toward the limit.

    A user's stored gauge would not do, since it is not updated when those memories or the limit change.
    """
    snapshot = agent.snapshot
    limit = limit_for(snapshot.budget_of_limit(View.STANDARD))
    room = PromptSources(agent.record, snapshot).room_for_users()
    others = 0 if room is None else limit - room
    return [
        (each, Gauge(others + each.tokens, limit, "token", snapshot.counter.estimated)) for each in memories
    ]


def with_findings(agent: OpenAgent) -> QuerySet[MemoryRecord]:
    """The users' memories that the index shows with a finding or over their limit. The rest are fine."""
    catch_up(agent, however_many=True)
    flagged = Exists(Flag.objects.filter(memory=OuterRef("pk")))
    room = agent.record.own_memories.values_list("room_for_users", flat=True).first()
    cut = Q(pk__in=summary.cut_users(agent.record, None if agent.record.recalled_at else room))
    return listing(agent).filter(~Q(stored_findings=[]) | ~Q(problem="") | flagged | cut).order_by("pk")


def describe(memory: MemoryRecord) -> dict[str, object]:
    """A user as the API and the commands return them."""
    return {
        "user": memory.end_user.name if memory.end_user else None,
        "memory": memory.name,
        "versions": memory.head.number if memory.head else 0,
        "changed_at": memory.head.created_at.isoformat() if memory.head else None,
        "tokens": memory.tokens,
        "truncated": memory.lines_cut > 0,
    }


def drop_unused() -> None:
    """Delete the users for whom nothing was ever saved, once their sessions and tokens are gone too."""
    unused = EndUser.objects.filter(
        created_at__lt=timezone.now() - _UNUSED_FOR, memory__head=None, memory__has_file=False
    )
    for model in (Activity, LiveBuffer, Token):
        unused = unused.exclude(Exists(model.objects.filter(end_user=OuterRef("pk"))))
    for rows in (Caller.objects, Proposal.objects):
        unused = unused.exclude(Exists(rows.filter(memory__end_user=OuterRef("pk"))))
    for record in AgentRecord.objects.filter(user_count__gt=0):
        while ids := list(unused.filter(agent=record).values_list("pk", flat=True)[:_DROPPED_AT_ONCE]):
            end_users.remove(record, unused.filter(pk__in=ids))
