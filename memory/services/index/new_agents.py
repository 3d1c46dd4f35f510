"""Handles folders that have no row. Each is a new agent, or a known one that was renamed or moved.

A new agent's files become first versions, which need no review. A renamed agent keeps its history, policy and
access. A folder counts as renamed only if it has the same file, by its inode and stamp, that a missing agent
had. Equal text proves nothing, since many agents start from one template, so `agents.manual_rename` offers
those to a person. A folder whose name already has a row is always that row's agent.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.db import IntegrityError, transaction
from django.db.models import F, OuterRef, Q
from django.utils import timezone

from memory.core.findings import other_files
from memory.core.store.listing import listing_of
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.models import Action, AgentRecord, AuditEntry, Defaults, MemoryRecord, Text, Version
from memory.services import audit, copied_folders, decisions_file, purged_text
from memory.services.history import versions
from memory.services.index import assessment, derive, summary

# If a folder is renamed and then created again under its old name within this time, it was being replaced.
_MOVED_ASIDE_FOR = timedelta(hours=1)


def add(agents: list[list[Snapshot]], counting: str) -> None:
    """Create the rows of new agents, in one transaction. Each agent's snapshots start with its main memory's.

    Raises `IntegrityError` if one of the agents already has a row.
    """
    policy = Defaults.current_policy()
    originals = copied_folders.Originals(policy)
    records: list[AgentRecord] = []
    memories: list[MemoryRecord] = []
    first_versions: list[Version] = []
    # Always in the same order, or two scans could deadlock on PostgreSQL.
    for snapshots in sorted(agents, key=lambda each: (str(each[0].location.root), each[0].location.name)):
        location = snapshots[0].location
        record = AgentRecord(root=str(location.root), folder=location.name, policy=policy)
        record.original = originals.of(snapshots[0])
        own = [MemoryRecord(agent=record, name=snapshot.location.memory) for snapshot in snapshots]
        across = other_files.findings(snapshots[0])
        for memory, snapshot in zip(own, snapshots, strict=True):
            summary.summarise(memory, snapshot, counting)
            assessment.assess(memory, assessment.in_file(memory, snapshot, across.get(memory.name, [])))
            if not versions.is_recorded(memory, snapshot):
                first_versions.append(versions.outside_version(memory, snapshot))
        summary.sum_up(record, own)
        records.append(record)
        memories += own
    with transaction.atomic():
        AgentRecord.objects.bulk_create(records)
        MemoryRecord.objects.bulk_create(memories)
        Text.objects.bulk_create(version.text for version in first_versions)
        AuditEntry.objects.bulk_create(map(derive.audit_entry, first_versions))
        Version.objects.bulk_create(first_versions)
        first = Version.objects.filter(memory=OuterRef("pk")).values("pk")
        MemoryRecord.objects.filter(agent__in=records).update(head=first, baseline=first)
        main = MemoryRecord.objects.filter(agent=OuterRef("pk")).order_by("pk").values("pk")[:1]
        latest = Version.objects.filter(memory__agent=OuterRef("pk")).order_by("-created_at").values("pk")[:1]
        AgentRecord.objects.filter(pk__in=[record.pk for record in records]).update(main=main, latest=latest)
        decisions_file.refresh()
    purged_text.note_return(version.text.content for version in first_versions)
    for record in records:
        copied_folders.settle(record)


def follow_renames(unknown: Sequence[Snapshot]) -> list[Location]:
    """Move the rows of renamed agents to their new folders, and return the locations that got a row.

    `unknown` has the main memory of each folder that has no row.
    """
    stamps = {versions.lasting_stamp(each): each.location for each in unknown if versions.is_followed(each)}
    places = {str(location.folder): location for location in stamps.values()}
    followed = []
    stamp_of = dict(MemoryRecord.objects.filter(last_stamp__in=stamps).values_list("agent", "last_stamp"))
    for record in AgentRecord.objects.filter(Q(pk__in=stamp_of) | Q(renamed_from__in=places)):
        location = None
        # Check the listing, since on a case-insensitive filesystem the old name may still open the folder.
        listing = listing_of(Path(record.root))
        if listing.readable and record.folder not in listing.names:
            location = stamps[stamp_of[record.pk]] if record.pk in stamp_of else places[record.renamed_from]
        elif record.renamed_at and timezone.now() - record.renamed_at < _MOVED_ASIDE_FOR:
            location = places.get(record.renamed_from)
        if location:
            with suppress(IntegrityError):  # another process has given the folder a row meanwhile
                move(record, location, audit.UNKNOWN, may_return=str(location.folder) != record.renamed_from)
            followed.append(location)
    return followed


@decisions_file.changing()
def move(record: AgentRecord, location: Location, person: str, *, may_return: bool = False) -> None:
    """Point an agent's row at another folder. The caller observes the agent afterwards.

    With `may_return`, a folder that reappears in the old place is taken to be this agent again.
    """
    old_folder = Path(record.root, record.folder)
    moved = AgentRecord.objects.filter(pk=record.pk, root=record.root, folder=record.folder).update(
        root=str(location.root),
        folder=location.name,
        agent_id=location.id,
        renamed_from=str(old_folder) if may_return else "",
        renamed_at=timezone.now() if may_return else None,
    )
    if moved:
        # Invalidates anything that was read from the old folder.
        record.memories.update(revision=F("revision") + 1)
        record.refresh_from_db()
        audit.record(person, Action.AGENT, f"Followed its folder, which was {old_folder}", record)
