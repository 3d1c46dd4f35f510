"""Reading a memory's history, and bringing things back from it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from django.db.models import QuerySet

from memory.core.errors import InvalidInput, NotFound
from memory.core.markdown.layout import Layout
from memory.core.markdown.outline import outline
from memory.core.merge import revert
from memory.core.merge.diff import Diff, diff
from memory.core.messages import quoted
from memory.core.text import printable
from memory.core.writes.changes import Edit
from memory.models import Activity, Source, Version
from memory.services import lookups
from memory.services.access import OpenAgent
from memory.services.history import lines, texts
from memory.services.writes import write_path
from memory.services.writes.request import WriteRequest


@dataclass(frozen=True)
class LaterVersions:
    """What happened to the memory since some version."""

    versions: list[Version]  # the newest few
    diff: Diff | None  # None if that version is not in the history


@dataclass(frozen=True)
class _PutBack(Edit):
    earlier: str  # the last text that had the line
    index: int
    removal: str  # the first text that lacked it

    def edit(self, text: str, layout: Layout) -> str:
        if self.key_in(text):
            return text
        earlier = revert.in_present_columns(self.earlier, self.index, text)
        return revert.put_back(earlier, self.index, self.removal, text, layout)

    def key_in(self, text: str) -> str | None:
        """The line's key if `text` has it under its original parent, even if that parent was renamed."""
        earlier = outline(revert.in_present_columns(self.earlier, self.index, text))
        shape = outline(text)
        if earlier.fact_keys[self.index] in shape.fact_keys.values():
            return earlier.fact_keys[self.index]
        parent = revert.surviving(earlier, outline(self.removal), shape).get(earlier.parents[self.index])
        siblings = [] if parent is None else shape.children.get(parent, [])
        same = (sibling for sibling in siblings if shape.wordings[sibling] == earlier.wordings[self.index])
        return next((shape.fact_keys[sibling] for sibling in same), None)


def versions(agent: OpenAgent) -> QuerySet[Version]:
    return agent.memory.versions.filter(stored_text__isnull=False).order_by("-number")


def numbered(agent: OpenAgent, number: int) -> Version:
    if version := versions(agent).filter(number=number).first():
        return version
    if agent.memory.head and 0 < number < agent.memory.head.number:
        raise NotFound(
            f"Version {number} of {agent.memory} has been pruned. The history lists the versions that are "
            "kept."
        )
    raise NotFound(f"{agent.memory} has no version {number}. The history lists the versions that it has.")


def before(agent: OpenAgent, number: int) -> Version | None:
    """The version before this one, skipping any that are pruned."""
    return versions(agent).filter(number__lt=number).first()


def find(agent: OpenAgent, reference: str) -> Version:
    """A version by its `version` string, its `id`, or its number as in "v3"."""
    if number := re.fullmatch("v([0-9]{1,9})", reference):
        return numbered(agent, int(number[1]))
    found = versions(agent).filter(text_id=printable(reference), deleted=False).first()
    found = found or versions(agent).filter(pk=lookups.row_id(reference)).first()
    if found is None:
        raise NotFound(
            f"{agent.memory} has no version {quoted(reference)}. Give an id from its history, "
            "or a number from the pages, such as v2."
        )
    return found


def as_of(agent: OpenAgent, entries: Sequence[Activity]) -> list[Version | None]:
    """The version that each log entry refers to. If several have the same text, the entry's time decides."""
    found = Version.objects.filter(
        memory__in=agent.memories, text_id__in={entry.version for entry in entries if entry.version}
    )
    by_text = defaultdict(list)
    for version in found.select_related("memory__agent").order_by("pk"):
        by_text[version.text_id].append(version)
    chosen = []
    for entry in entries:
        earlier = [version for version in by_text[entry.version] if version.created_at <= entry.created_at]
        chosen.append(earlier[-1] if earlier else next(iter(by_text[entry.version]), None))
    return chosen


def describe_all(listed: Iterable[Version]) -> list[dict[str, object]]:
    """Describe many versions. Fetch them with `select_related("stored_text")`."""
    listed = list(listed)
    texts.open_versions(listed)
    return [describe(version) for version in listed]


def describe(version: Version) -> dict[str, object]:
    """A version as the API and the commands return it."""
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


def compare(agent: OpenAgent, old: Version | None, new: Version) -> Diff:
    return diff(old.text.content if old else "", new.text.content, agent.snapshot.layout)


def changes_since(agent: OpenAgent, version: str) -> LaterVersions:
    base = versions(agent).filter(text_id=printable(version)).first()
    later = versions(agent).filter(number__gt=base.number if base else 0)
    text = write_path.known_text(agent, version)
    return LaterVersions(
        list(later[:5]), None if text is None else diff(text, agent.snapshot.text, agent.snapshot.layout)
    )


def restore(agent: OpenAgent, version: Version) -> write_path.Saved:
    """Make an old text the newest version. What it replaces stays in the history."""
    if version.deleted:
        raise InvalidInput(f"Version {version.number} records a deletion. Restore the one before it.")
    return write_path.save(_restoring(agent), version.text.content, note=f"Restored version {version.number}")


def put_back(agent: OpenAgent, line_id: int) -> write_path.Saved:
    """Return one removed line to its place, together with any of its parents that are gone."""
    line = lines.removed(agent.memory).filter(pk=line_id).first()
    if line is None or line.removed_in is None:
        raise NotFound("That line is not among the removed ones. It may be back already.")
    last = before(agent, line.removed_in.number)
    earlier = outline(last.text.content if last else "")
    if line.key not in earlier.fact_keys.values():
        earlier = outline(line.excerpt)
    places = [index for index, key in earlier.fact_keys.items() if key == line.key]
    if not places:
        raise NotFound(
            f"Version {line.removed_in.number - 1} no longer has that line. Copy it from this list."
        )
    removal = line.removed_in.text.content if line.removed_in.stored_text_id else earlier.text
    change = _PutBack(earlier.text, places[-1], removal)
    saved = write_path.write(_restoring(agent), WriteRequest(change, "Put back a removed line"))
    if key := change.key_in(saved.in_file):
        lines.mark_put_back(line, key)
    return saved


def _restoring(agent: OpenAgent) -> OpenAgent:
    return replace(agent, actor=replace(agent.actor, source=Source.RESTORE))
