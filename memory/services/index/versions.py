"""Adding versions to an agent's history. The caller holds the agent's row in a transaction."""

from datetime import UTC, datetime

from django.db.models import QuerySet
from django.utils import timezone

from memory.core import files
from memory.core.errors import Unreadable
from memory.core.markdown import pin_marker
from memory.core.store import links
from memory.core.store.snapshot import Snapshot
from memory.core.text import folded, version_of
from memory.models import Action, AgentRecord, Intent, Proposal, ProposalStatus, Source, Text, Version
from memory.services import audit
from memory.services.index import assessment, lines
from memory.services.prepared import delete, insert, prepared

UNKNOWN_AUTHOR = "unknown"


def landed_intent(record: AgentRecord, snapshot: Snapshot) -> Intent | None:
    """A save whose rename has happened, but whose version is not recorded yet.

    A save stages its file before it commits its intent, so only the rename can have taken that file.
    After a power cut the staged file may be the next save's, and then the text tells.
    """
    intent = next(iter(_intents_of(record.pk)), None)
    if intent is None:
        return None
    try:
        staging = files.staging_path(links.memory_target(snapshot.location))
    except Unreadable:
        return None
    in_file = not snapshot.error and snapshot.has_file and snapshot.text == intent.content
    return intent if in_file or not files.stamp(staging) else None


def is_recorded(record: AgentRecord, snapshot: Snapshot) -> bool:
    """Whether history ends in the state that the file is in. An unreadable file has no state."""
    on_record = record.head.text_id if record.head and not record.head.deleted else None
    return bool(snapshot.error) or on_record == (snapshot.version if snapshot.has_file else None)


def catch_up(record: AgentRecord, snapshot: Snapshot, intent: Intent | None) -> None:
    """Record the save that landed, and then whatever else has happened to the file."""
    if intent:
        _complete(record, snapshot, intent)
    if not is_recorded(record, snapshot):
        _append(record, snapshot, outside_version(record, snapshot))


def outside_version(record: AgentRecord, snapshot: Snapshot) -> Version:
    """The file as it is, as an unsaved version that none of our doors wrote."""
    version = _next_version(record, snapshot, snapshot.text if snapshot.contents else "")
    version.author, version.source, version.created_at = UNKNOWN_AUTHOR, Source.OUTSIDE, timezone.now()
    version.deleted = snapshot.contents is None
    version.note = "" if record.head else "First seen"
    if snapshot.contents:
        # The edit may be from long before it was noticed. The file's own time is kept if it is plausible.
        seconds = min(snapshot.contents.stamp.modified_ns / 1e9, version.created_at.timestamp())
        modified = datetime.fromtimestamp(max(seconds, 0), UTC)
        if not record.head or modified >= record.head.created_at:
            version.created_at = modified
    return version


def store(versions: list[Version]) -> None:
    """Save versions, with their texts and their entries in the audit log."""
    insert(sorted((version.text for version in versions), key=lambda text: text.pk), on_conflict="DO NOTHING")
    insert(versions)
    insert(
        [
            audit.entry(each.author, Action.WRITE, f"Version {each.number} ({each.source})", each.agent)
            for each in versions
        ]
    )


def _complete(record: AgentRecord, snapshot: Snapshot, intent: Intent) -> None:
    if not record.head or record.head.deleted or record.head.text_id != version_of(intent.content):
        version = _next_version(record, snapshot, intent.content)
        version.author, version.source = intent.author, intent.source
        version.note, version.created_at = intent.note, intent.created_at
        _append(record, snapshot, version, decided=bool(intent.reviewer))
    if intent.proposal_id:
        Proposal.objects.filter(pk=intent.proposal_id).update(
            status=ProposalStatus.APPROVED, decided_by=intent.reviewer, decided_at=intent.created_at
        )
    delete(intent)


def _next_version(record: AgentRecord, snapshot: Snapshot, content: str) -> Version:
    previous, cut = record.head, snapshot.cut(content)
    return Version(
        agent=record,
        number=previous.number + 1 if previous else 1,
        text=Text(version=version_of(content), content=content, folded=folded(content)),
        tokens=cut.whole_tokens,
        token_limit=cut.limit,
        token_change=cut.whole_tokens - (previous.tokens if previous else 0),
    )


def _append(record: AgentRecord, snapshot: Snapshot, version: Version, *, decided: bool = False) -> None:
    previous = record.head
    store([version])
    record.head = version
    if previous:
        [(before,)] = _content_of(previous.text_id)
        if pin_marker.pinned_lines(before) != pin_marker.pinned_lines(version.text.content):
            audit.record(version.author, Action.PIN, f"Changed pins in version {version.number}", record)
        lines.track(record, before, version)
        if not decided:
            assessment.flag(record, snapshot, before, version)
    # The first version is the baseline, and a reviewer's own decision needs no second review.
    if previous is None or (decided and record.baseline_id == previous.pk):
        record.baseline = version


@prepared
def _intents_of(agent_id: int) -> QuerySet[Intent]:
    return Intent.objects.filter(agent=agent_id)


@prepared
def _content_of(version: str) -> QuerySet[Text, tuple[str]]:
    return Text.objects.filter(pk=version).values_list("content")
