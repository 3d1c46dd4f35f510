"""Bringing many agents' rows up to date: those whose files look changed, and those never seen."""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from django.db import OperationalError, transaction
from django.db.models import OuterRef

from memory.core.store.catalog import Catalog, Location
from memory.core.store.snapshot import Snapshot
from memory.models import AgentRecord, Version
from memory.services.index import assessment, observing, summary, versions
from memory.services.prepared import insert
from memory.services.progress import Track, untracked

_BATCH_AGENTS = 250
_BATCH_CHARACTERS = 2_000_000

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
    known = {
        (root, folder): fingerprint if settled and not gone and names is None else None
        for root, folder, fingerprint, settled, gone in rows.values_list(
            "root", "folder", "fingerprint", "settled", "gone"
        )
    }
    counting, batch = summary.counting(catalog.environment), _Batch()
    for location in track(locations, "Reading agents"):
        key = str(location.root), location.name
        with _on_its_own(location):
            if key not in known:
                batch.add(_Newcomer.read(location, counting))
            elif known.pop(key) != summary.fingerprint(location, counting)[0]:
                observing.observe(location)
    batch.save()
    _note_the_missing(catalog, known)


@dataclass(frozen=True)
class _Newcomer:
    """The unsaved rows of an agent that has none yet, and so no history to catch up with."""

    location: Location
    record: AgentRecord
    version: Version | None

    @classmethod
    def read(cls, location: Location, counting: str) -> "_Newcomer":
        fingerprint, settled = summary.fingerprint(location, counting)
        snapshot = Snapshot.take(location)
        record = AgentRecord(
            root=str(location.root), folder=location.name, fingerprint=fingerprint, settled=settled
        )
        summary.summarise(record, snapshot)
        assessment.assess(record, snapshot)
        has_text = not versions.is_recorded(record, snapshot)
        return cls(location, record, versions.outside_version(record, snapshot) if has_text else None)


class _Batch:
    """Newcomers share a transaction, which is kept short enough not to hold up a save."""

    def __init__(self) -> None:
        self.waiting: list[_Newcomer] = []
        self.characters = 0

    def add(self, newcomer: _Newcomer) -> None:
        self.waiting.append(newcomer)
        self.characters += len(newcomer.version.text.content) if newcomer.version else 0
        if len(self.waiting) >= _BATCH_AGENTS or self.characters >= _BATCH_CHARACTERS:
            self.save()

    def save(self) -> None:
        newcomers, self.waiting, self.characters = self.waiting, [], 0
        try:
            if newcomers:
                # In one order everywhere, or two scans could deadlock on PostgreSQL.
                _insert(sorted(newcomers, key=lambda each: (each.record.root, each.record.folder)))
        except OperationalError:
            raise
        except Exception:  # most likely, a request or another process has seen one of them meanwhile
            for each in newcomers:
                with _on_its_own(each.location):
                    observing.observe(each.location)


@transaction.atomic
def _insert(newcomers: list[_Newcomer]) -> None:
    records, policy = [each.record for each in newcomers], observing.default_policy()
    for record in records:
        record.policy = policy
    insert(records)
    for each in newcomers:
        if each.version:
            each.version.agent = each.record  # which has its key by now
    versions.store([each.version for each in newcomers if each.version])
    first = Version.objects.filter(agent=OuterRef("pk")).values("pk")
    AgentRecord.objects.filter(pk__in=[record.pk for record in records]).update(head=first, baseline=first)


def _note_the_missing(catalog: Catalog, places: Iterable[tuple[str, str]]) -> None:
    for root, folder in places:
        for record in AgentRecord.objects.filter(root=root, folder=folder):
            if record.head_id is None and not record.gone and not Path(root, folder).exists():
                AgentRecord.objects.filter(pk=record.pk, head=None, intent=None).delete()
            elif not record.gone or catalog.named(folder):
                observing.observe_unlisted(catalog, record)


@contextmanager
def _on_its_own(location: Location) -> Iterator[None]:
    try:
        yield
    except OperationalError:
        raise
    except Exception:  # one agent must not keep the others off the list
        logger.exception("The agent %s could not be indexed.", location.id)
