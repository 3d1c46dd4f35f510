"""Answering an open page's poll cheaply while nothing changes.

A full answer comes with a ticket, which the page sends with its next polls. They get an empty 204 until
something changes or the ticket expires, and then go on to the view, past every check of access. So a ticket
tells its holder only that nothing has happened. It is signed, so any process can answer.
"""

from dataclasses import astuple

from django.core import signing
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse

from memory.services.sessions import watching
from memory.web.middleware import Handler

HEADER = "X-Quiet-Ticket"
SECONDS_VALID = 30  # so long may a page take to notice that its login or its role has ended

_SALT = "quiet ticket"


def ticket(watch: watching.Watch | None) -> str:
    return signing.dumps(astuple(watch), salt=_SALT, compress=True) if watch else ""


def answer_while_unchanged(get_response: Handler) -> Handler:
    """It comes before the session's middleware, since finding the login would cost more than all of this."""

    def middleware(request: HttpRequest) -> HttpResponse:
        sent = request.headers.get(HEADER)
        if sent and request.method == "GET" and _still_holds(sent):
            return HttpResponse(status=204, headers={"Cache-Control": "no-store"})
        return get_response(request)

    return middleware


def _still_holds(sent: str) -> bool:
    try:
        return watching.is_unchanged(watching.Watch(*signing.loads(sent, salt=_SALT, max_age=SECONDS_VALID)))
    except (signing.BadSignature, DatabaseError):  # the view says what is wrong
        return False
