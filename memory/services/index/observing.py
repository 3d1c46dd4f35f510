"""Keeping one agent's rows in step with its files, which are the truth."""

from dataclasses import dataclass
from pathlib import Path

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.core import files
from memory.core.findings import checks
from memory.core.store.catalog import Catalog, Location
from memory.core.store.snapshot import Snapshot
from memory.models import AgentRecord, Defaults, Policy, Version
from memory.services import database
from memory.services.index import assessment, summary, versions
from memory.services.prepared import prepared, saving_changes

_ATTEMPTS = 20


@dataclass(frozen=True)
class Observed:
    """An agent as its files were a moment ago, with a history that has caught up with them."""

    record: AgentRecord
    snapshot: Snapshot

    @property
    def id(self) -> str:
        return self.snapshot.location.id


def observe(location: Location, *, listed: bool = True, new: bool = False) -> Observed:
    """Read an agent's files and record what is new. It takes no file lock and writes no file."""
    record = _with_versions(_records_at(str(location.root), location.name))
    had_file = bool(record.head and not record.head.deleted) if record else not new
    look = _Look.take(location, listed=listed, expected=had_file)
    if record and look.is_indexed_in(record):
        return Observed(record, look.snapshot)
    return _record(look) or reindex(location, listed=listed)


def reindex(location: Location, *, listed: bool = True, durable: bool = True) -> Observed:
    """Observe an agent that is known to have changed."""
    for _ in range(_ATTEMPTS):
        if observed := _record(_Look.take(location, listed=listed, expected=True), durable=durable):
            return observed
    raise files.never_at_rest(location.memory_path)


def observe_unlisted(catalog: Catalog, record: AgentRecord) -> Observed:
    """Observe an agent whose folder is gone. Beside a living namesake it goes by `name@root`."""
    qualified = bool(catalog.named(record.folder))
    return observe(catalog.at(Path(record.root), record.folder, qualified=qualified), listed=False)


def default_policy() -> str:
    return Defaults.objects.values_list("policy", flat=True).first() or Policy.OPEN


def revoke_tokens(record: AgentRecord) -> None:
    record.access_tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
    record.callers.all().delete()


@dataclass(frozen=True)
class _Look:
    snapshot: Snapshot
    fingerprint: str
    settled: bool
    gone: bool

    @classmethod
    def take(cls, location: Location, *, listed: bool, expected: bool) -> "_Look":
        # The fingerprint comes first, so that a change in between leaves it out of date.
        fingerprint, settled = summary.fingerprint(location, summary.counting(location.settings))
        snapshot = Snapshot.take(location, expected=expected)
        return cls(snapshot, fingerprint, settled, gone=not listed and not snapshot.has_file)

    def is_indexed_in(self, record: AgentRecord) -> bool:
        return (
            (record.fingerprint, record.settled, record.gone) == (self.fingerprint, self.settled, self.gone)
            and record.problem == summary.problem(self.snapshot)  # a read can fail with no change to a file
            and versions.is_recorded(record, self.snapshot)
            and not versions.landed_intent(record, self.snapshot)
        )


def _record(look: _Look, *, durable: bool = True) -> Observed | None:
    """None if the file has changed again since the look."""
    snapshot = look.snapshot
    if snapshot.contents and not snapshot.error:
        checks.in_text(snapshot, snapshot.text)  # slow the first time, so not inside the transaction
    with transaction.atomic() if durable else database.bookkeeping():
        record = _locked_record(snapshot.location)
        intent = versions.landed_intent(record, snapshot)
        # In this order: if the file is still as it was read, it was read after that intent's rename.
        if not snapshot.is_current():
            return None
        if record.gone and not look.gone and not intent and not _has_had(record, snapshot):
            revoke_tokens(record)  # a new agent, in the place of an old one
        with saving_changes(record):
            versions.catch_up(record, snapshot, intent)
            record.fingerprint, record.settled, record.gone = look.fingerprint, look.settled, look.gone
            summary.summarise(record, snapshot)
            assessment.assess(record, snapshot)
    return Observed(record, snapshot)


def _has_had(record: AgentRecord, snapshot: Snapshot) -> bool:
    return not snapshot.error and record.versions.filter(text_id=snapshot.version).exists()


def _locked_record(location: Location) -> AgentRecord:
    root, folder = str(location.root), location.name
    while not (record := _with_versions(_records_locked_at(root, folder))):
        AgentRecord.objects.get_or_create(root=root, folder=folder, defaults={"policy": default_policy()})
    return record


def _with_versions(found: list[AgentRecord]) -> AgentRecord | None:
    if not found:
        return None
    [record] = found
    ids = record.head_id, record.baseline_id
    versions: dict[int | None, Version] = {version.pk: version for version in _either_version(*ids)}
    record.head, record.baseline = map(versions.get, ids)
    return record


@prepared
def _records_at(root: str, folder: str) -> QuerySet[AgentRecord]:
    return AgentRecord.objects.filter(root=root, folder=folder)


@prepared
def _records_locked_at(root: str, folder: str) -> QuerySet[AgentRecord]:
    return AgentRecord.objects.select_for_update().filter(root=root, folder=folder)


@prepared
def _either_version(one: int | None, other: int | None) -> QuerySet[Version]:
    return Version.objects.filter(pk__in=[one, other])
