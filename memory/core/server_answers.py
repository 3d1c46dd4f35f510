"""Parses a server's responses, and retries after a 503. Hooks import this, so it must import quickly."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from memory.core.errors import RateLimited, Unavailable, WunderlandError, from_code
from memory.core.text import printable

PATIENCE_SECONDS = 5

_MOST_TRIES = 4


@dataclass(frozen=True)
class ServerAnswer:
    status: int
    body: bytes
    retry_after: str = ""  # the header

    @cached_property
    def _decoded(self) -> object:
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            return None

    @property
    def is_object(self) -> bool:
        return isinstance(self._decoded, dict)

    @property
    def fields(self) -> dict[str, Any]:
        """Empty unless the body is a JSON object."""
        return self._decoded if isinstance(self._decoded, dict) else {}

    @property
    def error(self) -> WunderlandError | None:
        """None unless the body is one of our errors."""
        match self.fields:
            case {"error": {"code": RateLimited.code, "message": str(message)}}:
                return RateLimited(printable(message), seconds_to_wait(self.retry_after) or 0)
            case {"error": {"code": str(code), "message": str(message)} as details}:
                return from_code(code, printable(message), details)
        return None


def ask_patiently(ask: Callable[[], ServerAnswer], patience: float) -> ServerAnswer:
    """Retry after a 503 with Retry-After, for up to `patience` seconds. `ask` must be idempotent."""
    deadline = time.monotonic() + patience
    answer = ask()
    for _ in range(_MOST_TRIES - 1):
        wait = seconds_to_wait(answer.retry_after) if answer.status == Unavailable.status else None
        if wait is None or time.monotonic() + wait >= deadline:
            break
        time.sleep(wait)
        answer = ask()
    return answer


def seconds_to_wait(retry_after: str) -> int | None:
    """Parse a Retry-After header, which has seconds or a date. None if it has neither."""
    retry_after = retry_after.strip()
    if not retry_after:
        return None
    if retry_after.isdecimal():
        return int(retry_after) if len(retry_after) < 10 else 10**9

    from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(retry_after)
        return None if date is None else max(0, math.ceil(mktime_tz(date) - time.time()))
    except (ValueError, OverflowError):
        return None
