"""Merging a memory whose project is gone into another. Its files stay, since the project may come back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from memory.core import limits
from memory.core.errors import InvalidInput, NotFound
from memory.core.merge.front_matter import Split
from memory.core.merge.three_way import merge
from memory.core.runtimes.base import Reach
from memory.core.store.snapshot import Snapshot
from memory.core.text import split_lines
from memory.core.writes.result import WriteStatus
from memory.models import Action, AgentRecord, Role
from memory.models.agents import PRESENT
from memory.services import audit
from memory.services.access import OpenAgent
from memory.services.agents import fleet, lifecycle, open_agents
from memory.services.writes import write_path
from memory.services.writes.request import Transform, WriteRequest


@dataclass
class Merged:
    target: OpenAgent
    saved: list[str] = field(default_factory=list)  # the names of the target's files
    proposed: list[str] = field(default_factory=list)
    # Topics that were renamed, because the target has another file of that name.
    renamed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    archived: bool = False


def is_orphaned(agent: OpenAgent) -> bool:
    return agent.snapshot.delivery.reach is Reach.ORPHANED


def targets(orphan: OpenAgent) -> list[AgentRecord]:
    """The agents that the person may merge the orphan into, those of its project and machine first."""
    record = orphan.record
    others = fleet.visible(orphan.actor, Role.EDITOR).filter(PRESENT, runtime=record.runtime)
    others = others.exclude(pk=record.pk).exclude(main__reach=Reach.ORPHANED).select_related("main")
    return sorted(
        others.order_by("sort_name", "pk"),
        key=lambda each: (not _share_a_project(each, record), each.machine != record.machine),
    )


def heir(orphan: OpenAgent, among: list[AgentRecord]) -> AgentRecord | None:
    """The agent to suggest: the only one in use for the same project on the same machine, or None."""
    record = orphan.record
    own = [each for each in among if _share_a_project(each, record) and each.machine == record.machine]
    in_use = [each for each in own if each.main and each.main.reach == Reach.IN_PROMPT] or own
    return in_use[0] if len(in_use) == 1 else None


def merge_into(orphan: OpenAgent, target_id: int, *, archive: bool = False) -> Merged:
    """Merge the orphan's files into another agent's. Merging again adds only what is missing.

    Topics are written before the index that links to them.
    """
    orphan.require(Role.ADMIN if archive else Role.EDITOR)
    if not is_orphaned(orphan):
        raise InvalidInput(
            f"The project of {orphan.id} still exists, so its memory is not orphaned. Nothing was merged."
        )
    record = next((each for each in targets(orphan) if each.pk == target_id), None)
    if record is None:
        raise NotFound("You cannot merge this memory into that agent. Choose another.")
    target = open_agents.open_record(record, orphan.actor)
    if target.may_review and any(each.unreviewed for each in open_agents.memories_of(orphan)):
        raise InvalidInput(
            f"{orphan.id} has changes that nobody has reviewed, and merging would sign them off unseen. "
            "First sign them off or revert them on its Review tab."
        )

    writes, renamed = _planned(orphan, target)
    result = Merged(target, renamed=renamed)
    note = f"Merged from {orphan.id}"[: limits.NOTE_CHARACTERS]
    for name, text in writes.items():
        memory = open_agents.at_memory(target, name, may_be_new=True)
        written = write_path.write(memory, WriteRequest(Transform(partial(with_lines_of, text)), note))
        result.notes += written.notes
        if written.status is WriteStatus.PENDING:
            result.proposed.append(name)
        elif written.status is not WriteStatus.UNCHANGED:
            result.saved.append(name)
    if result.saved or result.proposed:
        audit.record(orphan.actor.name, Action.AGENT, f"Merged into {target.id}", orphan.record)
    if archive and not result.proposed:
        lifecycle.set_archived(orphan, True)
        result.archived = True
    return result


def _planned(orphan: OpenAgent, target: OpenAgent) -> tuple[dict[str, str], dict[str, str]]:
    """The text to add to each of the target's files, and the new names of topics.

    Every file is read here, so that an unreadable one stops the merge before it starts.
    """
    topics = _texts_of(orphan)
    index = topics.pop(orphan.snapshot.runtime.main)
    existing = {name.casefold(): text for name, text in _texts_of(target).items()}
    writes = {}
    renamed = {}
    for name, text in topics.items():
        new_name = _name_for(name, text, existing, topics)
        if new_name != name:
            renamed[name] = new_name
        if new_name.casefold() not in existing:
            writes[new_name] = text
            existing[new_name.casefold()] = text
    writes[target.memory.name] = _relinked(index, renamed)
    return writes, renamed


def _share_a_project(one: AgentRecord, other: AgentRecord) -> bool:
    return bool(one.project) and one.project == other.project


def _texts_of(agent: OpenAgent) -> dict[str, str]:
    locations = agent.snapshot.location.of_each_memory()
    return {each.memory: Snapshot.take(each, expected=False).text for each in locations}


def _name_for(name: str, text: str, existing: Mapping[str, str], topics: Mapping[str, str]) -> str:
    """A free name for a topic. Two topics of one name may be about different things, so both are kept."""
    stem = name.removesuffix(".md")
    names = (name if number == 1 else f"{stem}-{number}.md" for number in count(1))
    free = (each for each in names if each == name or each not in topics)
    return next(each for each in free if existing.get(each.casefold(), text) == text)


def _relinked(index: str, renamed: Mapping[str, str]) -> str:
    for old, new in renamed.items():
        old_stem = old.removesuffix(".md")
        suffix = new.removesuffix(".md").removeprefix(old_stem)
        stem = "|".join(map(re.escape, (old_stem, old_stem.replace(" ", "%20"))))
        whole_name = rf"(?:(?<![\w/-])|(?<=\./)|(?<=/memory/))(?:{stem})(?=\.md\b)|(?<=\[\[)(?:{stem})(?=]])"
        index = re.sub(whole_name, rf"\g<0>{suffix}", index)
    return index


def with_lines_of(addition: str, text: str) -> str:
    """Add the lines of `addition` to `text`, each under its own heading and after the existing lines."""
    if not text.strip():
        return addition or text
    if _lines_of(addition) <= _lines_of(text):
        return text
    merged = merge("", addition, text).with_both_sides
    if _lines_of(addition) | _lines_of(text) <= _lines_of(merged):
        return merged
    # The merge mistook two different lines for two wordings of one.
    return f"{text.rstrip()}\n\n{Split.of(addition).body}"


def _lines_of(text: str) -> set[str]:
    """Without the front matter, which is merged by key."""
    return {line.strip() for line in split_lines(Split.of(text).body)} - {""}
