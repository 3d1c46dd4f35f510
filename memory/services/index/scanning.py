"""Bringing many agents' rows up to date: those whose files look changed, and those never seen."""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db import OperationalError

from memory.core.store.catalog import Catalog, Location
from memory.core.store.snapshot import Snapshot
from memory.models import AgentRecord
from memory.services.index import first_sight, observing, summary
from memory.services.progress import Track, untracked

_BATCH_AGENTS = 250
_BATCH_BYTES = 2_000_000

logger = logging.getLogger(__name__)


def scan(names: Collection[str] | None = None, track: Track = untracked) -> None:
    """Observe each agent whose files look changed. With `names`, read those folders and no others."""
    catalog = Catalog()
    roots = [str(root) for root, listing in catalog.listings.items() if listing.readable]
    rows = AgentRecord.objects.filter(root__in=roots)
    if names is None:
        locations = catalog.all()
    else:
        locations = [location for name in names for location in catalog.named(name)]
        rows = rows.filter(folder__in=names)

    digests: dict[tuple[str, str], str | None] = {}  # None forces the files to be read again
    for root, folder, digest, settled, gone in rows.values_list(
        "root", "folder", "files_digest", "settled", "gone"
    ):
        digests[root, folder] = digest if settled and not gone and names is None else None

    counting = summary.counting_settings(catalog.environment)
    batch = _Batch(counting)
    for location in track(locations, "Reading agents"):
        key = str(location.root), location.name
        with _logging_failure(location):
            if key not in digests:
                batch.add(Snapshot.take(location))
            elif digests.pop(key) != summary.files_digest(location, location.stamps(), counting):
                observing.observe(location)
    batch.save()
    _note_the_missing(catalog, digests)


class _Batch:
    """New agents share a transaction, which is kept short enough not to hold up a save."""

    def __init__(self, counting: str) -> None:
        self.counting = counting
        self.waiting: list[Snapshot] = []
        self.size = 0

    def add(self, snapshot: Snapshot) -> None:
        self.waiting.append(snapshot)
        self.size += len(snapshot.contents.data) if snapshot.contents else 0
        if len(self.waiting) >= _BATCH_AGENTS or self.size >= _BATCH_BYTES:
            self.save()

    def save(self) -> None:
        snapshots = self.waiting
        if not snapshots:
            return
        self.waiting = []
        self.size = 0
        try:
            first_sight.add(snapshots, self.counting)
        except OperationalError:
            raise
        except Exception:  # most likely, a request or another process has added one of them meanwhile
            for snapshot in snapshots:
                with _logging_failure(snapshot.location):
                    observing.observe(snapshot.location)


def _note_the_missing(catalog: Catalog, places: Iterable[tuple[str, str]]) -> None:
    for root, folder in places:
        for record in AgentRecord.objects.filter(root=root, folder=folder):
            if record.head_id is None and not record.gone and not Path(root, folder).exists():
                AgentRecord.objects.filter(pk=record.pk, head=None, intent=None).delete()
            elif not record.gone or catalog.named(folder):
                observing.observe_unlisted(catalog, record)


@contextmanager
def _logging_failure(location: Location) -> Iterator[None]:
    try:
        yield
    except OperationalError:
        raise
    except Exception:  # one agent must not keep the others off the list
        logger.exception("The agent %s could not be indexed.", location.id)
