"""Adding agents that the database has never seen. Their files become their first versions."""

from django.db import transaction

from memory.core.store.snapshot import Snapshot
from memory.models import AgentRecord, Defaults, Policy, Version
from memory.services.index import assessment, summary, versions


def default_policy() -> str:
    return Defaults.objects.values_list("policy", flat=True).first() or Policy.OPEN


def add(snapshots: list[Snapshot], counting: str) -> None:
    """All or none. Raises `IntegrityError` if one of them has a record already."""
    policy = default_policy()
    records: list[AgentRecord] = []
    first_versions: list[Version] = []
    # Always in the same order, or two scans could deadlock on PostgreSQL.
    for snapshot in sorted(snapshots, key=lambda each: str(each.location.folder)):
        record = AgentRecord(root=str(snapshot.location.root), folder=snapshot.location.name, policy=policy)
        summary.summarise(record, snapshot, counting)
        assessment.assess(record, snapshot)
        records.append(record)
        if not versions.is_recorded(record, snapshot):
            first_versions.append(versions.outside_version(record, snapshot))
    with transaction.atomic():
        _insert(records)
        versions.start_histories(first_versions)


def _insert(records: list[AgentRecord]) -> None:
    """`bulk_create` leaves the primary keys unset on SQLite before 3.35, so they are looked up."""
    AgentRecord.objects.bulk_create(records)
    rows = AgentRecord.objects.filter(folder__in={record.folder for record in records})
    keys = {(root, folder): pk for root, folder, pk in rows.values_list("root", "folder", "pk")}
    for record in records:
        record.pk = keys[record.root, record.folder]
