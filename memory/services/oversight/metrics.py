"""Reads the metrics for a monitor. They come from the database, so they cover every process."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from memory.core.errors import InvalidInput, Unauthorized
from memory.models import Notification, Role, Version
from memory.services import access
from memory.services.access import Actor
from memory.services.accounts import access_tokens
from memory.services.agents import fleet
from memory.services.agents.fleet import Shelf
from memory.services.machines import registry
from memory.services.review.inbox import Inbox

_SHORTEST_TOKEN = 20


@dataclass(frozen=True)
class Readings:
    writes: int
    agents: int
    agents_cut: int
    agents_broken: int
    inbox_entries: int
    inbox_oldest_seconds: float
    machines_online: int
    machines_offline: int
    webhook_queue: int
    database_bytes: int


def check_settings() -> None:
    token = settings.METRICS_TOKEN
    if token and not (len(token) >= _SHORTEST_TOKEN and token.isascii()):
        raise InvalidInput(
            f"WUNDERLAND_METRICS_TOKEN must be {_SHORTEST_TOKEN} or more ASCII characters. "
            "Make one with `openssl rand -hex 24`."
        )


def authorise(authorization: str) -> None:
    """Check a monitor's token. WUNDERLAND_METRICS_TOKEN works even while the database is down."""
    secret = access_tokens.bearer_secret(authorization)
    if not secret:
        raise Unauthorized("Send the header `Authorization: Bearer TOKEN`, with WUNDERLAND_METRICS_TOKEN.")
    if not (settings.METRICS_TOKEN and constant_time_compare(secret, settings.METRICS_TOKEN)):
        access.require_everywhere(access_tokens.authenticate(authorization), Role.VIEWER)


def read() -> Readings:
    """Read the metrics with a fixed number of queries, and without opening any agent's file."""
    agents = fleet.count_all([Shelf.ACTIVE, Shelf.CUT, Shelf.BROKEN])
    inbox = Inbox(Actor.owner()).entries_tally()
    online, offline = registry.count_online_and_offline()
    return Readings(
        writes=_versions_ever_saved(),
        agents=agents[Shelf.ACTIVE],
        agents_cut=agents[Shelf.CUT],
        agents_broken=agents[Shelf.BROKEN],
        inbox_entries=inbox.count,
        inbox_oldest_seconds=max(0, (timezone.now() - inbox.oldest).total_seconds()) if inbox.oldest else 0,
        machines_online=online,
        machines_offline=offline,
        webhook_queue=Notification.objects.count(),
        database_bytes=_database_bytes(),
    )


def _versions_ever_saved() -> int:
    """The last id issued. Counting rows would be slow, and the count would fall after pruning."""
    if connection.vendor == "sqlite":
        return _number("SELECT MAX(seq) FROM sqlite_sequence WHERE name = %s", Version._meta.db_table)
    return _number(
        "SELECT last_value FROM pg_sequences "
        "WHERE format('%%I.%%I', schemaname, sequencename) = pg_get_serial_sequence(%s, 'id')",
        Version._meta.db_table,
    )


def _database_bytes() -> int:
    if connection.vendor != "sqlite":
        return _number("SELECT pg_database_size(current_database())")
    size = 0
    for suffix in ("", "-wal"):
        with suppress(FileNotFoundError):
            size += Path(f"{connection.settings_dict['NAME']}{suffix}").stat().st_size
    return size


def _number(query: str, *parameters: str) -> int:
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)
        row = cursor.fetchone()
    return int(row[0] or 0) if row else 0
