"""Follows a file that a machine has renamed. Its text and its review state move to the new name."""

from contextlib import suppress
from dataclasses import dataclass, replace

from memory.core import files
from memory.core.errors import InvalidInput
from memory.core.markdown.lines import has_words
from memory.core.messages import quoted, shorten
from memory.core.text import split_lines
from memory.models import Link, Machine, MemoryRecord
from memory.services import receipts
from memory.services.access import OpenAgent
from memory.services.agents import open_agents
from memory.services.decisions import Decision
from memory.services.history import baseline
from memory.services.index import assessment, catch_up, flags
from memory.services.machines import links, merge_base
from memory.services.machines.merge_base import Base
from memory.services.machines.offers import Deletion, Offer, Push, note_of
from memory.services.receipts import AlreadySaved, Attempt
from memory.services.writes import write_path
from memory.services.writes.request import WriteRequest

_LEAST_SHARE = 0.5  # of the old file's lines must be in the new file
_RENAMED_TO = ": renamed to "  # in the note on the old name's last version


@dataclass(frozen=True)
class Source:
    """A memory that the machine no longer has under this name."""

    memory: MemoryRecord
    base: Base
    is_here: bool  # false if the server has deleted it meanwhile


def source_of(link: Link, agent: OpenAgent, offer: Offer, text: str) -> Source | None:
    """The memory that the offered file was renamed from, or None if it is no rename."""
    runtime = agent.snapshot.runtime
    if not offer.gone or not runtime.may_have(offer.memory) or offer.memory in runtime.in_prompt:
        return None
    present = runtime.memories()
    new = links.memory_named(agent, offer.memory)
    scored = []
    for former in offer.gone:
        name = former.memory
        memory = links.memory_named(agent, name)
        # These count as deleted, never as renamed.
        if memory is None or name in (*runtime.in_prompt, offer.memory):
            continue
        base = merge_base.find(link, memory, text, former)
        was_moved = new is not None and receipts.accepted(new, _attempt_for_new_name(offer, memory).draft)
        if was_moved or receipts.accepted(memory, offer.attempt("leave").draft):
            return Source(memory, base, is_here=True)
        if offer.memory in present or (name not in present and base.text is None):
            continue
        differs_only_by_case = name.casefold() == offer.memory.casefold()
        share = 0 if base.text is None else _share_of_lines_kept(base.text, text)
        if differs_only_by_case or share >= _LEAST_SHARE:
            scored.append(
                ((name in present, differs_only_by_case, share), Source(memory, base, name in present))
            )
    return max(scored, key=lambda each: each[0])[1] if scored else None


def check_free(agent: OpenAgent, name: str) -> None:
    """Refuse a name that differs from a synced one only by case: some systems treat the two as one file."""
    present = agent.snapshot.runtime.memories() if name else []
    twin = next((each for each in present if each.casefold() == name.casefold()), None)
    if twin and name not in present:
        raise InvalidInput(f"{quoted(name)} differs from the synced {quoted(twin)} only by case. Rename one.")


def name_given_elsewhere(memory: MemoryRecord, machine: Machine) -> str:
    """The new name that another machine gave this memory, or "" if none renamed it.

    A rename is recognised by its deletion being marked as decided, which only `move` does.
    """
    head = memory.head
    if head is None or not (head.deleted and head.decided and head.has_happened):
        return ""
    by, _, name = head.note.partition(_RENAMED_TO)
    return "" if by == note_of(machine) else name


def move(agent: OpenAgent, source: Source, offer: Offer, request: WriteRequest) -> None:
    """Rename a memory. The new file is written first, so a crash leaves two copies and never none."""
    old = open_agents.at_memory(agent, source.memory.name)
    location = old.snapshot.location.of(offer.memory)
    accepted = baseline.accepted(old.memory)
    waiting = [flag.finding for flag in old.memory.flags.all()]
    text = old.snapshot.text
    if old.memory.head and old.memory.head.deleted:
        text = baseline.text_before(old.memory.head)
    if files.stamp(location.memory_path) and offer.memory not in location.runtime.memories():
        _delete_old_name(old, text, offer, request)  # on this disk, the two names are one file
    memory, snapshot = catch_up.observe(location, new=True)
    note = f"{request.note}: renamed from {shorten(old.memory.name, 100)}"
    arriving = replace(
        request, change=Push(text, ""), note=note, attempt=_attempt_for_new_name(offer, old.memory)
    )
    try:
        saved = write_path.write(replace(agent, memory=memory, snapshot=snapshot), arriving)
    except AlreadySaved:  # a retry: later changes under the old name must not be deleted
        arrived = memory.versions.filter(note=" ".join(note.split())).order_by("number").last()
        text = arrived.text.content if arrived else ""
    else:
        # Move the review state. After a crash here, the whole file waits for review.
        new = open_agents.reopened(saved.agent)
        with assessment.reassessing(new.memory, new.snapshot) as memory:
            memory.accepted_text = accepted
            memory.signed_off_findings = old.memory.signed_off_findings
            memory.flags.all().delete()
            if memory.head:
                flags.add(memory.head, waiting)
            old.memory.rejections.exclude(key__in=memory.rejections.values("key")).update(memory=memory)
            old.memory.dismissals.exclude(key__in=memory.dismissals.values("key")).update(memory=memory)
    _delete_old_name(old, text, offer, request)


def _attempt_for_new_name(offer: Offer, old: MemoryRecord) -> Attempt:
    return offer.attempt(f"from {old.pk}")


def _delete_old_name(old: OpenAgent, text: str, offer: Offer, request: WriteRequest) -> None:
    leaving = replace(
        request,
        change=Deletion(text),
        note=f"{request.note}{_RENAMED_TO}{shorten(offer.memory, 100)}",
        decision=Decision(old.actor.name),
        removes_file=True,
        attempt=offer.attempt("leave"),
    )
    with suppress(AlreadySaved):
        write_path.write(old, leaving)
    left = open_agents.reopened(old)
    with assessment.reassessing(left.memory, left.snapshot) as memory:
        if memory.head and memory.head.deleted:  # the unreviewed changes now wait under the new name
            baseline.move_to(memory, memory.head)
            memory.flags.all().delete()


def _share_of_lines_kept(old: str, new: str) -> float:
    before, after = (set(filter(has_words, split_lines(text))) for text in (old, new))
    return 1 if old == new else len(before & after) / max(len(before), 1)
