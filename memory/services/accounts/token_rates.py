"""Counting a token's requests towards its rate limit.

The count is in the database, so that all processes share it. To spare a write for each request, a process
takes a hundredth of the minute's limit at a time. What it has not used when the minute ends is lost.
"""

import threading
from collections import Counter

from django.conf import settings
from django.db.models import Case, F, When
from django.utils import timezone

from memory.core.errors import RateLimited, Unavailable
from memory.models import Token
from memory.services import database, transactions

_PORTIONS = 100

_guard = threading.Lock()
_unused: Counter[tuple[int, str]] = Counter()  # by the minute and the token's hash


def count_use(token: Token) -> None:
    now = timezone.now()
    minute, second = divmod(int(now.timestamp()), 60)
    key = minute, token.token_hash
    with _guard:
        if _unused[key]:
            _unused[key] -= 1
            return
    portion = max(1, settings.RATE_LIMIT // _PORTIONS)
    allowed = Token.objects.filter(pk=token.pk).exclude(
        minute=minute, requests__gt=settings.RATE_LIMIT - portion
    )
    requests = Case(When(minute=minute, then=F("requests") + portion), default=portion)
    try:
        with database.reporting_faults(), transactions.briefly(), transactions.bookkeeping():
            is_granted = allowed.update(requests=requests, minute=minute, last_used_at=now)
    except Unavailable:  # the token is valid, and its agent should still get its memory
        return
    if not is_granted:
        wait = 60 - second
        raise RateLimited(
            f"A token is limited to {settings.RATE_LIMIT:,} requests a minute. Wait {wait} s.", wait
        )
    with _guard:
        if next(iter(_unused), key)[0] != minute:
            _unused.clear()
        _unused[key] += portion - 1
