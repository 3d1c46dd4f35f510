"""Adding versions to an agent's history. The caller holds the agent's row in a transaction."""

from datetime import UTC, datetime

from django.utils import timezone

from memory.core import files, links, pins
from memory.core.errors import Unreadable
from memory.core.snapshot import Snapshot
from memory.core.text import folded, version_of
from memory.models import Action, AgentRecord, Intent, Outcome, Proposal, Source, Text, Version
from memory.services import assessment, audit, lines

UNKNOWN_AUTHOR = "unknown"


def landed_intent(record: AgentRecord, snapshot: Snapshot) -> Intent | None:
    """A save whose rename has happened, but whose version is not recorded yet.

    A save stages its file before it commits its intent, so only the rename can have taken that file.
    """
    intent: Intent | None = getattr(record, "intent", None)
    if intent is None:
        return None
    try:
        staging = files.staging_path(links.memory_target(snapshot.location))
    except Unreadable:
        return None
    return None if files.stamp(staging) else intent


def is_recorded(record: AgentRecord, snapshot: Snapshot) -> bool:
    """Whether history ends in the state that the file is in. An unreadable file has no state."""
    on_record = record.head.text_id if record.head and not record.head.deleted else None
    return bool(snapshot.error) or on_record == (snapshot.version if snapshot.has_file else None)


def catch_up(record: AgentRecord, snapshot: Snapshot, intent: Intent | None) -> None:
    """Record the save that landed, and then whatever else has happened to the file."""
    if intent:
        if not record.head or record.head.deleted or record.head.text_id != version_of(intent.content):
            _add(
                record,
                snapshot,
                intent.content,
                intent.created_at,
                intent.note,
                intent.author,
                intent.source,
                bool(intent.reviewer),
            )
        if intent.proposal_id:
            approved = {
                "status": Outcome.APPROVED,
                "decided_by": intent.reviewer,
                "decided_at": intent.created_at,
            }
            Proposal.objects.filter(pk=intent.proposal_id).update(**approved)
        intent.delete()
    if is_recorded(record, snapshot):
        return
    if snapshot.contents is None:
        _add(record, snapshot, None, timezone.now())
        return
    # The edit may be from long before it was noticed. The file's own time is kept if it is plausible.
    modified = min(snapshot.contents.stamp.modified_ns / 1e9, timezone.now().timestamp())
    when = datetime.fromtimestamp(max(modified, 0), UTC)
    if record.head and when < record.head.created_at:
        when = timezone.now()
    _add(record, snapshot, snapshot.text, when, "" if record.head else "First seen")


def _add(
    record: AgentRecord,
    snapshot: Snapshot,
    content: str | None,
    when: datetime,
    note: str = "",
    author: str = UNKNOWN_AUTHOR,
    source: str = Source.OUTSIDE,
    decided: bool = False,
) -> None:
    previous = record.head
    text = Text(version=version_of(content or ""), content=content or "", folded=folded(content or ""))
    Text.objects.bulk_create([text], ignore_conflicts=True)
    cut = snapshot.cut(text.content)
    record.head = Version.objects.create(
        agent=record,
        number=previous.number + 1 if previous else 1,
        text=text,
        deleted=content is None,
        author=author,
        source=source,
        note=note,
        tokens=cut.whole_tokens,
        token_limit=cut.limit,
        token_change=cut.whole_tokens - (previous.tokens if previous else 0),
        created_at=when,
    )
    audit.record(author, Action.WRITE, f"Version {record.head.number} ({source})", record)
    if previous:
        before = previous.text.content
        if pins.pinned(before) != pins.pinned(text.content):
            audit.record(author, Action.PIN, f"Changed pins in version {record.head.number}", record)
        lines.track(record, before, record.head)
        if not decided:
            assessment.flag(record, snapshot, before, record.head)
    # The first version is the baseline, and a reviewer's own decision needs no second review.
    if previous is None or (decided and record.baseline_id == previous.pk):
        record.baseline = record.head
