"""Counts a token's requests towards its rate limit.

The count is in the database, so that all processes share it. To avoid a write for each request, a process
reserves a hundredth of the minute's limit at a time. Whatever it has not used when the minute ends is lost.
"""

import threading
from collections import Counter
from datetime import datetime

from django.conf import settings
from django.db.models import Case, F, When
from django.utils import timezone

from memory.core.errors import RateLimited, Unavailable
from memory.models import Token
from memory.services import database, transactions

_PORTIONS = 100

_Key = tuple[int, str]  # the minute, and the token's hash

_guard = threading.Lock()
_unused: Counter[_Key] = Counter()


def count_use(token: Token) -> None:
    now = timezone.now()
    minute, second = divmod(int(now.timestamp()), 60)
    key = minute, token.token_hash
    if _take_unused(key):
        return
    portion = max(1, settings.RATE_LIMIT // _PORTIONS)
    try:
        with (
            database.reporting_faults(),
            transactions.short_lock_timeout(),
            transactions.atomic_without_fsync(),
        ):
            # Less than a portion may be left.
            reserved = _reserve(token, portion, minute, now) or _reserve(token, 1, minute, now)
    except Unavailable:  # the token is valid, and its agent should still get its memory
        return
    if reserved:
        with _guard:
            if next(iter(_unused), key)[0] != minute:  # the reservations are from another minute
                _unused.clear()
            _unused[key] += reserved - 1
    elif not _take_unused(key):  # another thread may just have reserved the last portion
        wait = 60 - second
        raise RateLimited(
            f"A token is limited to {settings.RATE_LIMIT:,} requests a minute. Wait {wait} s.", wait
        )


def _reserve(token: Token, count: int, minute: int, now: datetime) -> int:
    """Reserve `count` requests. Returns `count`, or 0 if fewer are left in this minute."""
    with_room = Token.objects.filter(pk=token.pk).exclude(
        minute=minute, requests__gt=settings.RATE_LIMIT - count
    )
    requests = Case(When(minute=minute, then=F("requests") + count), default=count)
    return count if with_room.update(requests=requests, minute=minute, last_used_at=now) else 0


def _take_unused(key: _Key) -> bool:
    with _guard:
        if not _unused[key]:
            return False
        _unused[key] -= 1
        return True
