"""Records which forms were submitted. It uses the database, so every process can recognise a repeat."""

import time
from contextlib import suppress
from datetime import timedelta

from django.db import IntegrityError
from django.utils import timezone

from memory.core.errors import Conflict
from memory.models import Submission
from memory.services import database, transactions

KEPT_FOR = timedelta(days=30)
WAIT_SECONDS = 30.0

_POLL_SECONDS = 0.05


def claim(key: str) -> Submission | None:
    """Claim a submission. Returns the earlier one if this is a repeat.

    If it returns None, the caller does the work and then calls `finish` or `release`. While an earlier
    submission is still running this waits, since that one may fail and leave the work undone.
    """
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        earlier = Submission.objects.filter(pk=key).first()
        if earlier is None:
            # Another request may insert it first.
            with suppress(IntegrityError), transactions.atomic_without_fsync():
                Submission.objects.create(key=key)
                return None
        elif earlier.leads_to:
            return earlier
        if time.monotonic() > deadline:
            raise Conflict(
                "This form was already sent, and that request is still running or was interrupted. Open the "
                "page again to see what was done."
            )
        time.sleep(_POLL_SECONDS)


def finish(key: str, leads_to: str) -> None:
    with transactions.atomic_without_fsync():
        Submission.objects.filter(pk=key).update(leads_to=leads_to)


def release(key: str) -> None:
    """Drop the claim of a submission that did nothing, so that the form can be sent again."""
    with transactions.atomic_without_fsync():
        Submission.objects.filter(pk=key).delete()


def drop_old() -> None:
    database.delete_if_any(Submission.objects.filter(created_at__lt=timezone.now() - KEPT_FOR))
