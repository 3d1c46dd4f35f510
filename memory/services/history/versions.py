"""Adds a version to a memory's history, for a finished save or an outside edit.

This stores the version's text and blame, and marks the memory's index stale. `index.derive` does the rest.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime

from django.db import IntegrityError
from django.utils import timezone

from memory.core import files
from memory.core.errors import InvalidInput, Unreadable
from memory.core.merge.diff import diff
from memory.core.store import links
from memory.core.store.snapshot import Snapshot
from memory.core.text import Decoded, version_of
from memory.models import Flag, Intent, MemoryRecord, Source, Version
from memory.services import call_sql, decisions, receipts, transactions
from memory.services.history import lines, texts
from memory.services.transactions import Overtaken

UNKNOWN_AUTHOR = "unknown"


def is_recorded(memory: MemoryRecord, snapshot: Snapshot) -> bool:
    """Whether the latest version matches the file. An unreadable file has nothing to record."""
    if snapshot.location.user and snapshot.gone:  # the agent's whole folder is missing, and may come back
        return True
    on_record = memory.head.text_id if memory.head and not memory.head.deleted else None
    return bool(snapshot.error) or on_record == (snapshot.version if snapshot.has_file else None)


def landed_intent(memory: MemoryRecord, snapshot: Snapshot) -> Intent | None:
    """The intent of a save whose rename has happened, but whose version is not recorded yet.

    A save stages its file before it commits its intent. So if the staged file is gone, it was renamed. After
    a power cut, a staged file may belong to the next save, so the memory's text is compared too.
    """
    intent = Intent.objects.filter(memory=memory).first()
    if intent is None:
        return None
    try:
        staging = files.staging_path(links.memory_target(snapshot.location))
    except Unreadable:
        return None
    in_file = not snapshot.error and snapshot.has_file and snapshot.text == intent.content
    return intent if in_file or not files.stamp(staging) else None


def record_save(
    memory: MemoryRecord,
    snapshot: Snapshot,
    intent: Intent,
    blame: lines.LineChange | None = None,
    *,
    harmless: bool = False,
) -> MemoryRecord:
    """Turn a finished save's intent into a version, with its decision and receipt. Returns the new row.

    If a reviewer edited a proposal, the author's part and the reviewer's part become two versions. Each call
    records one, and the intent is deleted with the last.
    """
    version = None
    if not memory.head or memory.head.deleted or memory.head.text_id != version_of(intent.content):
        content, author, source = _next_part(memory, snapshot, intent)
        version = _next_version(memory, snapshot, content)
        version.author = author
        version.source = source
        version.note = intent.note
        version.created_at = intent.created_at
        version.deleted = not content and not snapshot.has_file
        version.decided = bool(intent.reviewer) or intent.by_reviewer
        version.by_reviewer = intent.by_reviewer and not intent.reviewer
        version.undoes_waiting = intent.undoes_waiting
        version.proposal_id = intent.proposal_id
        version.harmless = harmless
        blame = _blame(memory, version, blame)
    is_whole = version is None or version.text.content == intent.content
    carry_out = None
    if is_whole and intent.reviewer:
        carry_out = decisions.planned(memory, decisions.Decision.stored_in(intent), intent.created_at)

    # The file and the intent are fsynced. The version row is not, since it can be rebuilt from them.
    with _unless_overtaken(), transactions.atomic_without_fsync():
        # The memory's row is locked before the intent's. An erasure does the same, so they cannot deadlock.
        if version:
            memory = _append(memory, snapshot, version, blame, same_revision=False)
        # Check that the intent still exists. A writer whose rename fails deletes its intent and then its
        # staged file, and the missing file would look like a finished save.
        if not (call_sql.delete(intent) if is_whole else Intent.objects.filter(pk=intent.pk).exists()):
            raise Overtaken
        if version and version.number > 1 and intent.flags:
            Flag.objects.bulk_create(
                Flag(memory_id=memory.pk, version=version, stored_finding=each) for each in intent.flags
            )
        if carry_out:
            carry_out()
        if is_whole and intent.draft and intent.attempt:
            receipts.issue(memory, receipts.Attempt(intent.draft, intent.attempt))
    return memory


def record_outside_edit(memory: MemoryRecord, snapshot: Snapshot) -> MemoryRecord:
    version = outside_version(memory, snapshot)
    blame = _blame(memory, version)
    with _unless_overtaken(), transactions.writing():
        return _append(memory, snapshot, version, blame, same_revision=True)


def outside_version(memory: MemoryRecord, snapshot: Snapshot) -> Version:
    """An unsaved version for a file that some other program wrote or deleted."""
    version = _next_version(memory, snapshot, snapshot.text if snapshot.contents else "")
    version.author = UNKNOWN_AUTHOR
    version.source = Source.OUTSIDE
    version.created_at = timezone.now()
    version.deleted = snapshot.contents is None
    if memory.head is None:
        version.note = "New file" if memory.pk and not starts_an_agent(snapshot) else Version.FIRST_SEEN
    if snapshot.contents:
        # The edit may be much older than our noticing it, so use the file's mtime if that is plausible.
        seconds = min(snapshot.contents.stamp.modified_ns / 1e9, version.created_at.timestamp())
        modified = datetime.fromtimestamp(max(seconds, 0), UTC)
        if not memory.head or modified >= memory.head.created_at:
            version.created_at = modified
    credit_to_git(version, snapshot)
    return version


def is_committed(version: Version, snapshot: Snapshot) -> bool:
    """Whether this is a version of a rules file, and matches that file in git's HEAD."""
    file = snapshot.rules_file
    return file is not None and file.digest == ("" if version.deleted else version.text_id)


def credit_to_git(version: Version, snapshot: Snapshot) -> bool:
    """Set the commit and author of a committed version of rules. Returns whether it needs saving."""
    file = snapshot.rules_file
    if not (file and file.commit and version.has_happened and is_committed(version, snapshot)):
        return False
    if version.commit_id:
        return False
    version.commit_id = file.commit
    version.author = file.author
    return True


def starts_an_agent(snapshot: Snapshot) -> bool:
    """Whether the memory's first version is the agent's starting point, and so needs no review."""
    return snapshot.runtime.documented and snapshot.location.user is None


def note_file(memory: MemoryRecord, snapshot: Snapshot) -> None:
    """Remember the file's stamp, BOM and line ends, for when it is gone. The caller saves the memory."""
    memory.last_stamp = lasting_stamp(snapshot) or memory.last_stamp
    if snapshot.contents and not snapshot.error:
        memory.bom = snapshot.decoded.bom
        memory.line_ends = snapshot.decoded.line_ends


def lasting_stamp(snapshot: Snapshot) -> str:
    """A digest that identifies the file even after its folder is renamed, or "" if there is no file."""
    if snapshot.contents is None:
        return ""
    stamp = snapshot.contents.stamp
    return version_of(repr(stamp) if is_followed(snapshot) else f"not followed {stamp}")


def is_followed(snapshot: Snapshot) -> bool:
    """Whether this file can be used to recognise the agent after its folder is renamed."""
    location = snapshot.location
    is_in_a_root = location.runtime.documented and location.root in location.environment.roots
    has_inode = bool(snapshot.contents and snapshot.contents.stamp.inode)
    return is_in_a_root and location.is_main and has_inode and not snapshot.link_target


def in_last_format(memory: MemoryRecord, snapshot: Snapshot) -> Snapshot:
    """Give a deleted file's snapshot its last BOM and line ends, so that a write restores them."""
    if snapshot.has_file or not (memory.bom or memory.line_ends):
        return snapshot
    last = texts.content_of(memory.versions.filter(deleted=False).order_by("-number"))
    return replace(snapshot, decoded=Decoded.rebuilt(last or "", memory.line_ends, bom=memory.bom))


def _next_part(memory: MemoryRecord, snapshot: Snapshot, intent: Intent) -> tuple[str, str, str]:
    """The text, author and source of the intent's next version."""
    if not (intent.edited and intent.proposal):
        return intent.content, intent.author, intent.source
    reviewers_part = intent.content, intent.reviewer, Source.BROWSER
    if memory.head and memory.head.proposal_id == intent.proposal_id:
        return reviewers_part
    before = memory.head.text.content if memory.head and not memory.head.deleted else snapshot.template
    applied = diff(before, intent.content, snapshot.layout)
    proposed = diff(intent.proposal.base, intent.proposal.content, snapshot.layout)
    asked_for = {(row.kind, row.text) for row in proposed.rows}
    reviewers = [
        row.goes_with or row.change_id for row in applied.rows if (row.kind, row.text) not in asked_for
    ]
    try:
        authors = applied.without(reviewers) if any(reviewers) else intent.content
    except InvalidInput:  # the author's part and the reviewer's cannot be separated
        authors = before
    return reviewers_part if authors == before else (authors, intent.author, intent.source)


def _next_version(memory: MemoryRecord, snapshot: Snapshot, content: str) -> Version:
    previous = memory.head
    cut = snapshot.cut(content)
    return Version(
        memory=memory,
        number=previous.number + 1 if previous else 1,
        text_id=version_of(content),
        stored_text=texts.whole(memory, content),
        tokens=cut.whole_tokens,
        token_limit=cut.limit,
        token_change=cut.whole_tokens - (previous.tokens if previous else 0),
    )


def _blame(
    memory: MemoryRecord, version: Version, known: lines.LineChange | None = None
) -> lines.LineChange | None:
    """The lines that a version changes. `known` is the writer's result, which is reused if it applies."""
    if memory.head is None:
        return None
    if known and version_of(known.before) == memory.head.text_id and known.after == version.text.content:
        return known
    return lines.LineChange(memory, memory.head.text.content, version.text.content)


def _append(
    memory: MemoryRecord,
    snapshot: Snapshot,
    version: Version,
    blame: lines.LineChange | None,
    *,
    same_revision: bool,
) -> MemoryRecord:
    call_sql.insert(version.text)
    version.stored_text = version.text  # it has a primary key now
    call_sql.insert(version)
    after = copy(memory)
    after.head = version
    after.files_digest = ""
    after.unindexed_from = memory.unindexed_from or version.number
    note_file(after, snapshot)
    after.blame_pending = bool(blame and blame.is_large)
    if not call_sql.move_head(memory, after, same_revision=same_revision):
        raise Overtaken
    if blame and not blame.is_large:
        call_sql.save_lines(memory.pk, blame.rows(version))
    return after


@contextmanager
def _unless_overtaken() -> Iterator[None]:
    try:
        yield
    except IntegrityError as error:  # another process has taken the version's number, or deleted a row
        raise Overtaken from error
