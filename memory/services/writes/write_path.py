"""The one write path. `_attempt` has its steps, from top to bottom.

Before the file is renamed into place, an `Intent` with the text, its author and any decision is committed.
After the rename, the writer turns the intent into a version. If the writer crashes, whoever uses the memory
next does so. A commit that gets no answer is treated as a crash at that moment.
"""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from django.db import IntegrityError, connection
from django.utils import timezone

from memory.core import files, limits, process_pool
from memory.core.errors import (
    ConnectionLost,
    DeletedMeanwhile,
    InvalidInput,
    LimitExceeded,
    NotFound,
    Unavailable,
    WunderlandError,
)
from memory.core.findings.kinds import Finding
from memory.core.merge.clashes import Side
from memory.core.store import atomic_save
from memory.core.store.snapshot import Snapshot
from memory.core.text import accept, version_of
from memory.core.writes.changes import Replace
from memory.core.writes.result import WriteStatus, Written
from memory.models import Action, Intent, MemoryRecord, Role
from memory.services import audit, call_sql, database, decisions, purged_text, receipts, transactions, webhook
from memory.services.access import OpenAgent
from memory.services.decisions import Decision
from memory.services.history import texts, versions
from memory.services.index import assessment, catch_up, flags
from memory.services.transactions import Overtaken
from memory.services.writes import dropped_lines, policy, proposals
from memory.services.writes.policy import Verdict
from memory.services.writes.request import Clearance, WriteRequest

_MOST_UNINDEXED_VERSIONS = 50
_MOST_UNINDEXED_BYTES = 100_000  # texts are stored whole until they are indexed

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Saved(Written):
    agent: OpenAgent  # as it is after the write
    flagged: Sequence[Finding] = ()  # the findings that `WriteRequest.flags` returned


def write(agent: OpenAgent, request: WriteRequest) -> Saved:
    agent.require(Role.EDITOR)
    policy.check_rules(agent, request)  # checked before locking, since the lock may create a folder
    if process_pool.is_for(request.change.size):
        work = partial(_write_in_pool, _without_caches(agent), request)
        return process_pool.run(agent.id, partial(database.in_worker, work))
    note = " ".join(accept(request.note, "The note").split())
    if len(note) > limits.NOTE_CHARACTERS:
        raise LimitExceeded(f"A note is limited to {limits.NOTE_CHARACTERS} characters. Shorten it.")
    attempt = partial(_attempt, agent, replace(request, note=note))
    try:
        with database.reporting_faults():
            saved = atomic_save.under_lock(
                agent.snapshot.location, attempt, partial(_check_not_deleted, agent)
            )
    except Unavailable as error:
        if isinstance(error.__cause__, FileNotFoundError):  # the folder was deleted while it was locked
            raise DeletedMeanwhile from error
        raise
    # The index is updated outside the lock. After a harmless tool call, that is left for later.
    if request.may_index_later and (
        saved.status in (WriteStatus.UNCHANGED, WriteStatus.PENDING)
        or _may_wait(saved.agent.memory, saved.agent.snapshot)
    ):
        return saved
    return replace(saved, agent=_indexed(saved.agent, in_call=request.may_index_later))


def save(
    agent: OpenAgent,
    text: str,
    *,
    base_version: str | None = None,
    base_text: str | None = None,
    sides: Mapping[str, Side] | None = None,
    note: str = "",
) -> Saved:
    """Replace the memory. With `base_version`, changes made since that version are merged in.

    `base_text` is needed only for a base that was never saved.
    Clashes raise `MergeConflict`, unless `sides` has a choice for the key of each.
    """
    base = None if base_text is None else accept(base_text)
    if base_version is not None and (base is None or version_of(base) != base_version):
        base = known_text(agent, base_version)
    return write(agent, WriteRequest(Replace(accept(text), base_version, base, sides or {}), note))


def known_text(agent: OpenAgent, version: str) -> str | None:
    """The text of one of the memory's versions, or of its template, which a missing file reads as."""
    snapshot = agent.snapshot
    if not snapshot.error and version == snapshot.version:
        return snapshot.text
    if version == version_of(snapshot.template):
        return snapshot.template
    if not (version.isascii() and version.isalnum()):
        return None
    return texts.content_of(agent.memory.versions.filter(text_id=version))


def _write_in_pool(agent: OpenAgent, request: WriteRequest) -> Saved:
    saved = write(agent, request)
    return replace(saved, old=replace(saved.old), agent=_without_caches(saved.agent))


def _without_caches(agent: OpenAgent) -> OpenAgent:
    """Drop what the snapshot has cached, such as its tokenizer, so that it can be sent to another process."""
    return replace(agent, snapshot=replace(agent.snapshot))


def _check_not_deleted(agent: OpenAgent) -> None:
    """A write that was under way must not bring back the folder of a deleted agent, or of an erased user."""
    catch_up.check_exists(agent.memory)
    if catch_up.has_just_gone(agent.snapshot.location):
        raise DeletedMeanwhile


def _attempt(agent: OpenAgent, request: WriteRequest, file: atomic_save.LockedFile) -> Saved:
    """One attempt, under the file's lock. It is run again if another program saves the file meanwhile."""
    # Read the rows and the file again, since either may have changed while we waited for the lock.
    location = agent.snapshot.location
    rows = call_sql.memory_rows(location)
    if rows is None or rows.memory.pk != agent.memory.pk:
        catch_up.check_exists(agent.memory)
        catch_up.observe(location)  # a user's first write creates their rows
        if (rows := call_sql.memory_rows(location)) is None:
            raise DeletedMeanwhile
    rows, old = catch_up.for_call(location, rows)
    receipts.check_unsaved(rows.memory, request.attempt)
    old = versions.in_last_format(rows.memory, old)
    if old.error:
        raise old.error  # the history can store only text, so an unreadable file is never overwritten
    agent = replace(agent, memory=rows.memory, snapshot=old)
    if acted_on := request.decision.proposal if request.decision else request.revises:
        decisions.check_pending(acted_on)

    # Apply the change, and check it against the pins and the policy.
    verdict = policy.judge(agent, rows, request)
    if rows.any_purges:
        _check_not_purged(agent, verdict.text, request.note)
    dropped_lines.report(agent, verdict.applied.dropped)
    remarks = (*verdict.applied.remarks, *verdict.remarks)
    saved = Saved(old, verdict.applied.revised, verdict.text, remarks, verdict.findings, agent=agent)
    if verdict.held:
        proposal = proposals.hold(agent, request, verdict.held, list(verdict.findings), verdict.replaces)
        return replace(saved, proposal_id=proposal.pk)
    is_overriding = request.clearance is Clearance.OVERRIDING
    decision = request.decision or (Decision(agent.actor.name) if is_overriding else None)
    removed = request.removes_file and not verdict.text
    flagged = list(request.flags(old)) if request.flags else []
    saved = replace(saved, flagged=flagged)
    if atomic_save.is_in_file(old, verdict.text) and not removed:
        _leave_as_it_is(agent, request, verdict, decision, flagged)
        return saved

    # Stage and fsync the file, commit the intent, and rename.
    intent = _intent(agent, verdict.text, request, decision)
    intent.flags = assessment.stored(flagged)
    _publish(file, old, intent)
    if removed:
        file.remove_if_empty()

    # The save has succeeded, whatever happens now. Record its version and its blame. Unless the save is
    # harmless, `write` then indexes it, which must happen before another version is added.
    is_harmless = request.may_index_later and bool(rows.memory.head) and not (verdict.risky or rows.is_synced)
    snapshot = Snapshot.take(location, expected=not removed)
    memory = _record(agent, snapshot, intent, verdict, harmless=is_harmless)
    return replace(saved, agent=replace(agent, memory=memory, snapshot=snapshot))


def _check_not_purged(agent: OpenAgent, text: str, note: str) -> None:
    try:
        purged_text.refuse_purged(f"{text}\n{note}", known=agent.snapshot.text)
    except InvalidInput:
        audit.record(agent.actor.name, Action.REFUSAL, "A write with purged text", agent.memory)
        raise


def _intent(agent: OpenAgent, text: str, request: WriteRequest, decision: Decision | None) -> Intent:
    intent = Intent(memory_id=agent.memory.pk, content=text, note=request.note, created_at=timezone.now())
    intent.by_reviewer = agent.may_review and not agent.actor.uses_tools
    if request.attempt:
        intent.draft = request.attempt.draft
        intent.attempt = request.attempt.id
    proposal = decision.proposal if decision else None
    intent.author = proposal.author if proposal else agent.actor.name
    intent.source = proposal.source if proposal else agent.actor.source
    if decision:
        decision.store_in(intent)
    return intent


def _leave_as_it_is(
    agent: OpenAgent,
    request: WriteRequest,
    verdict: Verdict,
    decision: Decision | None,
    flagged: list[Finding],
) -> None:
    """Store the decision, flags and receipt of a write that does not change the file, in one transaction."""
    if not (verdict.replaces or decision or request.attempt or flagged):
        return
    memory = agent.memory
    carry_out = decisions.planned(memory, decision) if decision else None
    with assessment.reassessing(memory, agent.snapshot) if flagged else transactions.writing():
        _withdraw(agent, verdict, "Its author's latest revision left nothing to change.")
        if carry_out:
            carry_out()
        if flagged and memory.head:
            flags.add(memory.head, flagged)
            webhook.announce(memory, "flagged", agent.actor.name, flagged)
        receipts.issue(memory, request.attempt)


def _publish(file: atomic_save.LockedFile, old: Snapshot, intent: Intent) -> None:
    """Stage the file, commit the intent, and rename the file into place.

    An intent with no staged file is taken to be a finished save. So after a failure the staged file is kept
    for as long as the intent may exist.
    """
    if after_a_crash := file.has_staged_copy:
        Intent.objects.filter(memory_id=intent.memory_id).delete()
    file.stage(old, intent.content)
    is_committed = False
    try:
        with transactions.writing():
            call_sql.insert(intent)
        is_committed = True
        file.publish(old, file.staged_copy)
    except BaseException as error:
        with suppress(OSError):
            os.truncate(file.staged_copy, 0)  # only the file's existence matters now, so drop its text
        if is_committed and file.has_staged_copy:
            call_sql.delete(intent)
        if is_committed or not (intent.pk or after_a_crash):
            files.discard(file.staged_copy)
        # A crashed writer's intent was committed late, or the memory was deleted.
        if isinstance(error, IntegrityError):
            raise atomic_save.ChangedMeanwhile from error
        raise


def _withdraw(agent: OpenAgent, verdict: Verdict, why: str) -> None:
    if verdict.replaces:
        proposals.withdraw(agent, verdict.replaces, why)


def _record(
    agent: OpenAgent, snapshot: Snapshot, intent: Intent, verdict: Verdict, *, harmless: bool
) -> MemoryRecord:
    """Turn the intent into a version. If this fails, the intent remains, and the history catches up later."""
    try:
        with database.reporting_faults():
            _withdraw(agent, verdict, "Its author's latest revision needed no review, and was saved.")
            # `Overtaken` means that it is already recorded.
            with catch_up.alone(snapshot.location), suppress(Overtaken):
                return versions.record_save(agent.memory, snapshot, intent, verdict.blame, harmless=harmless)
    except Unavailable as error:
        _note_delay(agent, error)
    return agent.memory


def _may_wait(memory: MemoryRecord, snapshot: Snapshot) -> bool:
    """Whether indexing can be left to the watcher or the next page. The limits bound the backlog."""
    head = memory.head
    if not (head and head.harmless and versions.is_recorded(memory, snapshot)) or memory.blame_pending:
        return False
    waiting = head.number + 1 - (memory.unindexed_from or head.number)
    size = len(snapshot.contents.data) if snapshot.contents else 0
    return waiting < _MOST_UNINDEXED_VERSIONS and waiting * size < _MOST_UNINDEXED_BYTES


def _indexed(agent: OpenAgent, *, in_call: bool = False) -> OpenAgent:
    try:
        with database.reporting_faults():
            catch_up.check_exists(agent.memory)
            memory, snapshot = catch_up.observe(agent.snapshot.location, in_call=in_call)
    except (Unavailable, NotFound) as error:
        _note_delay(agent, error)
        return agent
    return replace(agent, memory=memory, snapshot=snapshot)


def _note_delay(agent: OpenAgent, error: WunderlandError) -> None:
    logger.warning("The history of %s will catch up later: %s", agent.id, error)
    if isinstance(error, ConnectionLost):  # the rest of the call needs the database, so force a reconnect
        connection.close()
