"""Sends webhook notifications of held and risky changes. A save only queues one, and `serve` posts it."""

import base64
import hashlib
import hmac
import json
import logging
from collections.abc import Iterable
from datetime import datetime, timedelta
from html import escape

from django.conf import settings
from django.utils import timezone

from memory.core.errors import InvalidInput
from memory.core.findings.kinds import Finding
from memory.core.server_answers import seconds_to_wait
from memory.models import MemoryRecord, Notification, WebhookPause
from memory.services import database

ATTEMPTS = 23  # over three days, so that a notification outlasts a weekend's outage

_TIMEOUT_SECONDS = 10
_SECONDS_BETWEEN_POSTS = 1
_LONGEST_PAUSE_SECONDS = 3600
_LONGEST_RETRY_SECONDS = 6 * 3600
_KEY_PREFIX = "whsec_"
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
        "memory": memory.label,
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
    _standard_key()


def deliver_due() -> None:
    """Post the oldest notification that is due, unless it is too soon after the last post."""
    if not settings.WEBHOOK_URL:
        database.delete_if_any(Notification.objects.all())
        return
    due = Notification.objects.filter(due_at__lte=timezone.now()).order_by("pk")
    if not due.exists():
        return
    # Take a lease on the webhook, so that no other server posts while this post may be running.
    until = WebhookPause.objects.get_or_create(pk=1)[0].until
    unclaimed = WebhookPause.objects.filter(until=until)
    if until > timezone.now() or not unclaimed.update(until=_after(2 * _TIMEOUT_SECONDS)):
        return
    pause = _SECONDS_BETWEEN_POSTS
    if notification := due.first():
        row = Notification.objects.filter(pk=notification.pk)
        tries = notification.attempts + 1
        # Schedule the next try before sending, so that it survives a crash.
        row.update(attempts=tries, due_at=_after(min(_TIMEOUT_SECONDS * 2**tries, _LONGEST_RETRY_SECONDS)))
        delivered, asked_to_wait = _post(notification)
        if delivered or tries >= ATTEMPTS:
            row.delete()
        pause = max(pause, min(asked_to_wait, _LONGEST_PAUSE_SECONDS))
    WebhookPause.objects.update(until=_after(pause))


def _after(seconds: int) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)


def _post(notification: Notification) -> tuple[bool, int]:
    """Post a notification. Returns whether it was delivered, and the seconds to wait before the next."""
    import httpx2  # slow to import, and only `serve` needs it

    body = json.dumps({"id": notification.pk, **notification.payload}).encode()
    headers = _headers(body)
    tries = notification.attempts + 1
    try:
        response = httpx2.post(settings.WEBHOOK_URL, content=body, headers=headers, timeout=_TIMEOUT_SECONDS)
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        # Only the error's type is logged: its text may hold the URL, which is a secret.
        logger.warning("The webhook failed on try %s (%s).", tries, type(error).__name__)
        return False, 0
    if response.is_success:
        return True, 0
    fix = " Set WUNDERLAND_WEBHOOK_URL to where it has moved." if response.is_redirect else ""
    logger.warning("The webhook answered %s on try %s.%s", response.status_code, tries, fix)
    return False, seconds_to_wait(response.headers.get("Retry-After", "")) or 0


def _headers(body: bytes) -> dict[str, str]:
    """The request's headers, with our own signature and that of Standard Webhooks 1.0."""
    sent_at = str(int(timezone.now().timestamp()))
    # The id is the same on each try. The row's id alone could repeat after a restore, and the receiver would
    # discard the message as a duplicate.
    message_id = f"msg_{hashlib.sha256(body).hexdigest()[:32]}"
    ours = hmac.digest(settings.WEBHOOK_SECRET.encode(), f"{sent_at}.".encode() + body, "sha256")
    standard = hmac.digest(_standard_key(), f"{message_id}.{sent_at}.".encode() + body, "sha256")
    return {
        "Content-Type": "application/json",
        "X-Wunderland-Timestamp": sent_at,
        "X-Wunderland-Signature": f"sha256={ours.hex()}",
        "webhook-id": message_id,
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(standard).decode()}",
    }


def _standard_key() -> bytes:
    """A `whsec_` secret is a key in base64, with or without padding. Any other is the key itself."""
    secret: str = settings.WEBHOOK_SECRET
    if not secret.startswith(_KEY_PREFIX):
        return secret.encode()
    encoded = secret.removeprefix(_KEY_PREFIX).rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise InvalidInput(
            f"WUNDERLAND_WEBHOOK_SECRET starts with {_KEY_PREFIX}, so the rest must be base64. "
            "Make that part with `openssl rand -base64 32`."
        )
    return key
