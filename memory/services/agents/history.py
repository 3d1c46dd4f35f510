"""Reading an agent's history, and bringing things back from it."""

import re
from dataclasses import dataclass, replace

from django.db.models import Max, QuerySet

from memory.core.errors import InvalidInput, NotFound
from memory.core.merge.diff import Diff, diff
from memory.core.merge.three_way import with_line_back
from memory.core.messages import quoted
from memory.core.text import printable, split_lines
from memory.core.writes.changes import Edit
from memory.models import Source, Version
from memory.services.access import OpenAgent
from memory.services.index import lines
from memory.services.writes import writing
from memory.services.writes.request import WriteRequest


@dataclass(frozen=True)
class LaterVersions:
    """What happened to the memory since some version."""

    versions: list[Version]  # the newest few
    diff: Diff | None  # None if that version is not in the history


@dataclass(frozen=True)
class _PutBack(Edit):
    line: str
    earlier: str  # a text that had the line

    def edit(self, text: str) -> str:
        return text if self.line in split_lines(text) else with_line_back(text, self.earlier, self.line)


def versions(agent: OpenAgent) -> QuerySet[Version]:
    return agent.record.versions.order_by("-number")


def numbered(agent: OpenAgent, number: int) -> Version:
    if version := versions(agent).filter(number=number).first():
        return version
    raise NotFound(f"{agent.id} has no version {number}. Its history lists those it has.")


def find(agent: OpenAgent, reference: str) -> Version:
    """A version by its `version` string, its `id`, or its number as in "v3"."""
    if number := re.fullmatch("v([0-9]{1,9})", reference):
        return numbered(agent, int(number[1]))
    found = versions(agent).filter(text_id=printable(reference), deleted=False).first()
    if found is None and reference.isdecimal() and len(reference) < 19:
        found = versions(agent).filter(pk=int(reference)).first()
    if found is None:
        raise NotFound(
            f"{agent.id} has no version {quoted(reference)}. Give an id from its history, "
            "or a number from the pages, such as v2."
        )
    return found


def numbers(agent: OpenAgent, wanted: set[str]) -> dict[str, int]:
    """The number of the latest version that had each of these `version` strings."""
    rows = agent.record.versions.filter(text_id__in=wanted).values("text_id").annotate(latest=Max("number"))
    return {row["text_id"]: row["latest"] for row in rows}


def describe(version: Version) -> dict[str, object]:
    """A version as programs get it."""
    return {
        "id": version.pk,
        "version": version.text_id,
        "number": version.number,
        "author": version.author,
        "source": version.source,
        "created_at": version.created_at.isoformat(),
        "note": version.note,
        "tokens": version.tokens,
        "token_change": version.token_change,
        "deleted": version.deleted,
        "content": version.text.content,
    }


def compare(old: Version | None, new: Version) -> Diff:
    return diff(old.text.content if old else "", new.text.content)


def changes_since(agent: OpenAgent, version: str) -> LaterVersions:
    base = versions(agent).filter(text_id=printable(version)).first()
    later = versions(agent).filter(number__gt=base.number if base else 0)
    text = writing.known_text(agent, version)
    return LaterVersions(list(later[:5]), None if text is None else diff(text, agent.snapshot.text))


def restore(agent: OpenAgent, version: Version) -> writing.Saved:
    """Make an old text the newest version. What it replaces stays in the history."""
    if version.deleted:
        raise InvalidInput(f"Version {version.number} records a deletion. Restore the one before it.")
    return writing.save(_restoring(agent), version.text.content, note=f"Restored version {version.number}")


def put_back(agent: OpenAgent, line_id: int) -> writing.Saved:
    """Return one removed line to its place."""
    line = lines.removed(agent.record).filter(pk=line_id).first()
    if line is None or line.removed_in is None:
        raise NotFound("That line is not among the removed ones. It may be back already.")
    earlier = numbered(agent, line.removed_in.number - 1).text.content
    return writing.write(
        _restoring(agent), WriteRequest(_PutBack(line.text, earlier), "Put back a removed line")
    )


def _restoring(agent: OpenAgent) -> OpenAgent:
    return replace(agent, actor=replace(agent.actor, source=Source.RESTORE))
