"""Answers an open page's polls cheaply while nothing changes.

A full answer carries a ticket, which is a signed `page_stamp.Stamp`. The page sends it with its next polls,
and they get an empty 204 until the stamp is out of date or the ticket expires. Then the poll goes on to the
view, through every access check. So a ticket tells its holder only that nothing has happened, and any worker
process can check it.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import partial
from typing import Any

from django.core import signing
from django.db import DatabaseError
from django.http import HttpResponse

from memory import asgi_messages
from memory.core.errors import Unavailable
from memory.services import database
from memory.services.sessions import page_stamp

HEADER = "X-Poll-Ticket"
# A stamp misses "5 minutes ago" becoming 6, or the end of a login or a role. The expiry limits that.
SECONDS_VALID = 60

_SALT = "poll ticket"


def attach(response: HttpResponse, stamp: page_stamp.Stamp | None) -> HttpResponse:
    if stamp:
        response[HEADER] = signing.dumps(astuple(stamp), salt=_SALT, compress=True)
    return response


class WhileUnchanged:
    """ASGI middleware that checks tickets. Going through Django would cost more than the check itself."""

    def __init__(self, site: Any) -> None:
        self._site = site
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="poll")

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        sent = asgi_messages.header(scope, HEADER) if scope.get("method") == "GET" else ""
        loop = asyncio.get_running_loop()
        if sent != "" and await loop.run_in_executor(self._thread, _check, sent):
            await asgi_messages.answer(send, 204, b"", {})
        else:
            await self._site(scope, receive, send)


def still_holds(sent: str) -> bool:
    try:
        stamp = page_stamp.Stamp(*signing.loads(sent, salt=_SALT, max_age=SECONDS_VALID))
    except signing.BadSignature:
        return False
    return stamp.is_current()


def _check(sent: str) -> bool:
    try:
        return database.in_worker(partial(still_holds, sent))
    except (Unavailable, DatabaseError):  # the view says what is wrong
        return False
