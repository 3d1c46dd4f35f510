"""The one write path: lock, record any outside change, merge, write, record the version."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from django.db import OperationalError
from django.utils import timezone

from memory.core import files, limits, links
from memory.core.catalog import Location
from memory.core.cut import Cut
from memory.core.errors import Conflict, InvalidInput, LimitExceeded, Unavailable
from memory.core.merge import Side, merged_text
from memory.core.snapshot import Snapshot
from memory.core.text import LEGACY_ENCODINGS, Decoded, accept, check_size, plural, readings, version_of
from memory.models import Intent, Text
from memory.services import database, index
from memory.services.authors import Author
from memory.services.index import OpenAgent

_ATTEMPTS = 5

logger = logging.getLogger(__name__)


class Status(StrEnum):
    SAVED = "saved"
    MERGED = "merged"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class Saved:
    status: Status
    agent: OpenAgent
    text: str
    cut: Cut
    converted: bool = False

    @property
    def version(self) -> str:
        return version_of(self.text)

    @property
    def notes(self) -> list[str]:
        """What whoever saved should know."""
        notes = ["The file is now UTF-8, which the Wunderland runtime reads."] if self.converted else []
        if self.cut.truncated:
            notes.append(
                f"The file is whole, but over its share: {plural(len(self.cut.dropped_lines), 'line')} "
                f"will not reach the agent ({self.cut.dropped_label})."
            )
        return notes


def save(
    agent: OpenAgent,
    text: str,
    author: Author,
    *,
    base_version: str | None = None,
    decisions: Mapping[str, Side] | None = None,
    note: str = "",
) -> Saved:
    """Replace the memory. With `base_version`, changes made since that version are merged in.

    Clashes raise `MergeConflict`, unless `decisions` has a side for the key of each.
    """
    text = accept(text)

    def revise(now: OpenAgent) -> str:
        if base_version is None or base_version == now.snapshot.version:
            return text
        return merged_text(known_text(now, base_version), text, now.snapshot.text, decisions)

    saved = change(agent, author, revise, note=note)
    return saved if saved.text == text else replace(saved, status=Status.MERGED)


def change(agent: OpenAgent, author: Author, revise: Callable[[OpenAgent], str], *, note: str = "") -> Saved:
    """Write what `revise` makes of the agent as it is under the lock."""

    def rewrite(now: OpenAgent) -> tuple[str, Decoded]:
        if now.snapshot.error:
            raise now.snapshot.error  # history cannot hold these bytes, so they must not be overwritten
        return revise(now), now.snapshot.source

    return _write(agent.snapshot.location, author, rewrite, note, listed=not agent.record.gone)


def start(location: Location, author: Author, text: str | None) -> Saved:
    """Write a new agent's first memory."""

    def rewrite(now: OpenAgent) -> tuple[str, Decoded]:
        return now.snapshot.text if text is None else text, Decoded()

    return _write(location, author, rewrite, "Created")


def convert(agent: OpenAgent, encoding: str, author: Author) -> Saved:
    """Rewrite as UTF-8 a file that a person has recognised as being in `encoding`."""

    def rewrite(now: OpenAgent) -> tuple[str, Decoded]:
        if not now.snapshot.error or not now.snapshot.contents:
            raise Conflict("The file has changed, and needs no conversion now. Reload the page.")
        reading = readings(now.snapshot.contents.data).get(encoding)
        if reading is None:
            raise InvalidInput("The file is not text in that encoding. Choose another.")
        return reading.text, reading

    note = f"Converted from {LEGACY_ENCODINGS.get(encoding)}"
    return _write(agent.snapshot.location, author, rewrite, note)


def known_text(agent: OpenAgent, version: str) -> str | None:
    """The text of one of this agent's versions. Its template counts, being what it reads as with no file."""
    if version == version_of(agent.snapshot.template):
        return agent.snapshot.template
    if not (version.isascii() and version.isalnum()):
        return None
    return Text.objects.filter(pk=version, uses__agent=agent.record).values_list("content", flat=True).first()


def _write(
    location: Location,
    author: Author,
    rewrite: Callable[[OpenAgent], tuple[str, Decoded]],
    note: str,
    *,
    listed: bool = True,
) -> Saved:
    note = " ".join(accept(note, "The note").split())
    if len(note) > limits.NOTE_CHARACTERS:
        raise LimitExceeded(f"A note is limited to {limits.NOTE_CHARACTERS} characters. Shorten it.")
    target = links.memory_target(location)
    with files.locked(target), database.reporting_faults():
        for _ in range(_ATTEMPTS):
            before = index.observe(location, listed=listed)
            text, style = rewrite(before)
            text, old = accept(text), before.snapshot
            if old.contents and not old.error and not style.utf16 and text == old.text:
                return Saved(Status.UNCHANGED, before, text, old.cut(text))
            data = style.encode(text)
            check_size(len(data), "The memory")
            intent = Intent(
                agent_id=before.record.pk,
                content=text,
                author=author.name,
                source=author.source,
                note=note,
                created_at=timezone.now(),
            )
            if _publish(old, target, data, intent):
                after = _finalise(before)
                converted = style.utf16 or bool(old.error)
                return Saved(Status.SAVED, after, text, after.snapshot.cut(text), converted)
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


def _finalise(before: OpenAgent) -> OpenAgent:
    location = before.snapshot.location
    try:
        return index.observe(location)
    except (OperationalError, Unavailable) as error:
        # The file is written and the intent is safe, so the save has succeeded.
        logger.warning("The history of %s will catch up later: %s", location.id, error)
        return OpenAgent(before.record, Snapshot.take(location))
