"""The one write path: lock, record any outside change, merge, apply pins and policy, write, record."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from django.db import OperationalError
from django.utils import timezone

from memory.core import files, limits
from memory.core.errors import Conflict, InvalidInput, LimitExceeded, Unavailable
from memory.core.merge.three_way import Side, merged_text, overlaid
from memory.core.store import links
from memory.core.store.snapshot import Snapshot
from memory.core.text import accept, check_size, readings, version_of
from memory.core.tools.workspace import CONVERTED, Status, Written
from memory.models import Action, Intent, Role, Text
from memory.services import audit, database, purged_text
from memory.services.access import OpenAgent
from memory.services.index import observing
from memory.services.index.observing import Observed
from memory.services.prepared import insert
from memory.services.writes import policy
from memory.services.writes.policy import Clearance, Draft

_ATTEMPTS = 5

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Saved(Written):
    agent: OpenAgent


def save(
    agent: OpenAgent,
    text: str,
    *,
    base_version: str | None = None,
    base_text: str | None = None,
    decisions: Mapping[str, Side] | None = None,
    note: str = "",
    clearance: Clearance = Clearance.NONE,
) -> Saved:
    """Replace the memory. With `base_version`, changes made since that version are merged in.

    `base_text` is needed only for a base that never rested in the file.
    Clashes raise `MergeConflict`, unless `decisions` has a side for the key of each.
    """
    text, base_text = accept(text), base_text and accept(base_text)

    def revise(now: Observed) -> str:
        if base_version is None or base_version == now.snapshot.version:
            return text
        if not now.snapshot.has_file:
            return text  # the file was deleted, and its template is nobody's edit
        base = base_text if base_text is not None and version_of(base_text) == base_version else None
        return merged_text(
            known_text(now, base_version) if base is None else base, text, now.snapshot.text, decisions
        )

    saved = change(agent, revise, note=note, clearance=clearance)
    return (
        replace(saved, status=Status.MERGED) if saved.status is Status.SAVED and saved.text != text else saved
    )


def change(
    agent: OpenAgent,
    revise: Callable[[Observed], str],
    *,
    note: str = "",
    clearance: Clearance = Clearance.NONE,
) -> Saved:
    """Write what `revise` makes of the agent as it is under the lock."""
    return write(
        agent,
        Draft(
            lambda now, theirs: overlaid(now.snapshot.text, revise(now), theirs), note, clearance=clearance
        ),
    )


def write(agent: OpenAgent, draft: Draft, encoding: str | None = None) -> Saved:
    agent.require(Role.EDITOR)
    draft = replace(draft, note=" ".join(accept(draft.note, "The note").split()))
    if len(draft.note) > limits.NOTE_CHARACTERS:
        raise LimitExceeded(f"A note is limited to {limits.NOTE_CHARACTERS} characters. Shorten it.")
    target = links.memory_target(agent.snapshot.location)
    with files.locked(target), database.reporting_faults():
        for _ in range(_ATTEMPTS):
            now = observing.observe(agent.snapshot.location, listed=not agent.record.gone)
            if encoding is not None:
                now = replace(now, snapshot=_read_as(now.snapshot, encoding))
            if saved := _attempt(agent.as_of(now), draft, target, converting=encoding is not None):
                return saved
    raise files.never_at_rest(target)


def known_text(agent: Observed, version: str) -> str | None:
    """The text of one of this agent's versions. Its template counts, being what it reads as with no file."""
    if version == version_of(agent.snapshot.template):
        return agent.snapshot.template
    if not (version.isascii() and version.isalnum()):
        return None
    return Text.objects.filter(pk=version, uses__agent=agent.record).values_list("content", flat=True).first()


def _read_as(snapshot: Snapshot, encoding: str) -> Snapshot:
    if not snapshot.error or not snapshot.contents:
        raise Conflict("The file has changed, and needs no conversion now. Reload the page.")
    reading = readings(snapshot.contents.data).get(encoding)
    if reading is None:
        raise InvalidInput("The file is not text in that encoding. Choose another.")
    return replace(snapshot, source=reading, error=None)


def _attempt(agent: OpenAgent, draft: Draft, target: Path, *, converting: bool) -> Saved | None:
    old = agent.snapshot
    before = old.text  # raises for bytes that history cannot hold, which therefore are never overwritten
    verdict = policy.judge(agent.actor, agent, draft)
    text, converting = verdict.text, converting or old.source.utf16
    try:
        purged_text.refuse_purged(f"{text}\n{draft.note}", known=before)
    except InvalidInput:
        audit.record(agent.actor.name, Action.REFUSAL, "A write with purged text", agent.record)
        raise
    data = old.source.encode(text)
    check_size(len(data), "The memory")
    saved = Saved(Status.SAVED, before, text, old.cut(text), verdict.remarks, verdict.findings, agent=agent)
    if verdict.held:
        proposal = policy.hold(agent.actor, agent, draft, verdict)
        return replace(saved, status=Status.PENDING, proposal_id=proposal.pk)
    if old.contents and not converting and text == before:
        policy.supersede(verdict)
        return replace(saved, status=Status.UNCHANGED)

    intent = Intent(
        agent_id=agent.record.pk,
        content=text,
        author=draft.approves.author if draft.approves else agent.actor.name,
        source=draft.approves.source if draft.approves else agent.actor.source,
        note=draft.note,
        proposal=draft.approves,
        reviewer=agent.actor.name if draft.approves or draft.clearance is Clearance.OVERRIDING else "",
        created_at=timezone.now(),
    )
    if not _publish(old, target, data, intent):
        return None
    remarks = (*saved.remarks, CONVERTED) if converting else saved.remarks
    return replace(saved, remarks=remarks, agent=agent.as_of(_finalise(agent, verdict)))


def _publish(old: Snapshot, target: Path, data: bytes, intent: Intent) -> bool:
    """Replace the file, unless an editor, which ignores our lock, has just changed it."""
    intents = Intent.objects.filter(agent_id=intent.agent_id)
    if files.stamp(files.staging_path(target)):
        intents.delete()  # left by a process that died before its rename
    with files.staged(target, data):
        insert([intent])
        try:
            if current := old.is_current():
                files.publish(target)
        finally:
            if files.stamp(files.staging_path(target)):
                intents.delete()
    return current


def _finalise(before: Observed, verdict: policy.Verdict) -> Observed:
    location = before.snapshot.location
    try:
        policy.supersede(verdict)
        # No need to wait for the disk: should a power cut undo this, the intent is back and does it again.
        return observing.reindex(location, durable=False)
    except (OperationalError, Unavailable) as error:
        # The file is written and the intent is safe, so the save has succeeded.
        logger.warning("The history of %s will catch up later: %s", location.id, error)
        return Observed(before.record, Snapshot.take(location))
