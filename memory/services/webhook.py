"""Announcing held and risky changes. A save only queues one; `serve` sends it."""

import hashlib
import hmac
import json
import logging
from collections.abc import Iterable
from datetime import timedelta
from html import escape

from django.conf import settings
from django.utils import timezone

from memory.core.errors import InvalidInput
from memory.core.findings.kinds import Finding
from memory.models import MemoryRecord, Notification

ATTEMPTS = 8

_TIMEOUT_SECONDS = 10
_HAPPENED = {"held": "is held for review", "flagged": "was flagged"}

logger = logging.getLogger(__name__)


def announce(memory: MemoryRecord, event: str, author: str, findings: Iterable[Finding]) -> None:
    """Queue a notification. It names kinds of finding, and never holds any of the memory's text."""
    kinds = sorted({finding.kind.value for finding in findings if finding.risky})
    text = f"A change to {memory} by {author} {_HAPPENED[event]}{': ' if kinds else ''}{', '.join(kinds)}."
    payload = {
        "text": escape(text, quote=False),
        "event": event,
        "agent": memory.agent.agent_id,
        "memory": memory.name,
        "author": author,
        "kinds": kinds,
    }
    Notification.objects.create(payload=payload)


def check_settings() -> None:
    if settings.WEBHOOK_URL and not (
        settings.WEBHOOK_URL.startswith(("https://", "http://")) and settings.WEBHOOK_SECRET
    ):
        raise InvalidInput(
            "WUNDERLAND_WEBHOOK_URL must start with https:// or http://, and needs WUNDERLAND_WEBHOOK_SECRET "
            "to sign with. Set both, or neither."
        )


def deliver_due() -> None:
    for notification in Notification.objects.filter(due_at__lte=timezone.now()).order_by("pk")[:100]:
        row = Notification.objects.filter(pk=notification.pk)
        # Schedule the next try before sending. That keeps other servers off it, and survives a crash.
        later = timezone.now() + timedelta(seconds=2 * _TIMEOUT_SECONDS * 2**notification.attempts)
        if not row.filter(attempts=notification.attempts).update(
            attempts=notification.attempts + 1, due_at=later
        ):
            continue
        if not settings.WEBHOOK_URL or _post(notification) or notification.attempts + 1 >= ATTEMPTS:
            row.delete()


def _post(notification: Notification) -> bool:
    import httpx2  # slow to import, and only `serve` needs it

    body = json.dumps({"id": notification.pk, **notification.payload}).encode()
    sent_at = str(int(timezone.now().timestamp()))
    signature = hmac.new(settings.WEBHOOK_SECRET.encode(), f"{sent_at}.".encode() + body, hashlib.sha256)
    headers = {
        "Content-Type": "application/json",
        "X-Wunderland-Timestamp": sent_at,
        "X-Wunderland-Signature": f"sha256={signature.hexdigest()}",
    }
    try:
        httpx2.post(
            settings.WEBHOOK_URL, content=body, headers=headers, timeout=_TIMEOUT_SECONDS
        ).raise_for_status()
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        # Only the error's type is logged: its text may hold the URL, which is a secret.
        logger.warning("The webhook failed on try %s (%s).", notification.attempts + 1, type(error).__name__)
        return False
    return True
