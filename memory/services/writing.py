"""The one write path: lock, record any outside change, merge, write, record the version."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from django.db import OperationalError
from django.utils import timezone

from memory.core import files, limits, links
from memory.core.errors import Conflict, InvalidInput, LimitExceeded, Unavailable
from memory.core.merge import Side, merged_text
from memory.core.snapshot import Snapshot
from memory.core.text import LEGACY_ENCODINGS, Decoded, accept, check_size, readings, version_of
from memory.core.tools.workspace import CONVERTED, Status, Written
from memory.models import Intent, Role, Text
from memory.services import database, index
from memory.services.access import OpenAgent
from memory.services.index import Observed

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

    saved = change(agent, revise, note=note)
    return saved if saved.text == text else replace(saved, status=Status.MERGED)


def change(agent: OpenAgent, revise: Callable[[Observed], str], *, note: str = "") -> Saved:
    """Write what `revise` makes of the agent as it is under the lock."""

    def rewrite(now: Observed) -> tuple[str, Decoded]:
        if now.snapshot.error:
            raise now.snapshot.error  # history cannot hold these bytes, so they must not be overwritten
        return revise(now), now.snapshot.source

    return _write(agent, rewrite, note)


def convert(agent: OpenAgent, encoding: str) -> Saved:
    """Rewrite as UTF-8 a file that a person has recognised as being in `encoding`."""

    def rewrite(now: Observed) -> tuple[str, Decoded]:
        if not now.snapshot.error or not now.snapshot.contents:
            raise Conflict("The file has changed, and needs no conversion now. Reload the page.")
        reading = readings(now.snapshot.contents.data).get(encoding)
        if reading is None:
            raise InvalidInput("The file is not text in that encoding. Choose another.")
        return reading.text, reading

    note = f"Converted from {LEGACY_ENCODINGS.get(encoding)}"
    return _write(agent, rewrite, note)


def known_text(agent: Observed, version: str) -> str | None:
    """The text of one of this agent's versions. Its template counts, being what it reads as with no file."""
    if version == version_of(agent.snapshot.template):
        return agent.snapshot.template
    if not (version.isascii() and version.isalnum()):
        return None
    return Text.objects.filter(pk=version, uses__agent=agent.record).values_list("content", flat=True).first()


def _write(agent: OpenAgent, rewrite: Callable[[Observed], tuple[str, Decoded]], note: str) -> Saved:
    agent.require(Role.EDITOR)
    location = agent.snapshot.location
    note = " ".join(accept(note, "The note").split())
    if len(note) > limits.NOTE_CHARACTERS:
        raise LimitExceeded(f"A note is limited to {limits.NOTE_CHARACTERS} characters. Shorten it.")
    target = links.memory_target(location)
    with files.locked(target), database.reporting_faults():
        for _ in range(_ATTEMPTS):
            before = index.observe(location, listed=not agent.record.gone)
            text, style = rewrite(before)
            text, old = accept(text), before.snapshot
            if old.contents and not old.error and not style.utf16 and text == old.text:
                return Saved(Status.UNCHANGED, text, text, old.cut(text), agent=agent.as_of(before))
            data = style.encode(text)
            check_size(len(data), "The memory")
            intent = Intent(
                agent_id=before.record.pk,
                content=text,
                author=agent.actor.name,
                source=agent.actor.source,
                note=note,
                created_at=timezone.now(),
            )
            if _publish(old, target, data, intent):
                after = _finalise(before)
                remarks = (CONVERTED,) if style.utf16 or old.error else ()
                was = "" if old.error else old.text
                return Saved(Status.SAVED, was, text, old.cut(text), remarks, agent=agent.as_of(after))
    raise Unavailable(f"Another program keeps rewriting {target}. Try again when it pauses.")


def _publish(old: Snapshot, target: Path, data: bytes, intent: Intent) -> bool:
    """Replace the file, unless an editor, which ignores our lock, has just changed it."""
    intents = Intent.objects.filter(agent_id=intent.agent_id)
    if files.stamp(files.staging_path(target)):
        intents.delete()  # left by a process that died before its rename
    with files.staged(target, data):
        intent.save()
        try:
            if current := old.is_current():
                files.publish(target)
        finally:
            if files.stamp(files.staging_path(target)):
                intents.delete()
    return current


def _finalise(before: Observed) -> Observed:
    location = before.snapshot.location
    try:
        return index.observe(location)
    except (OperationalError, Unavailable) as error:
        # The file is written and the intent is safe, so the save has succeeded.
        logger.warning("The history of %s will catch up later: %s", location.id, error)
        return Observed(before.record, Snapshot.take(location))
