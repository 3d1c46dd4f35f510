"""A machine sends its text of a memory, and gets back what the memory then is."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from uuid import UUID

from django.db import transaction
from django.db.models import Count, Sum

from memory.core import limits
from memory.core.errors import LimitExceeded
from memory.core.findings.kinds import Finding, FindingKind
from memory.core.markdown.outline import outline
from memory.core.merge.matching import match
from memory.core.merge.three_way import merge
from memory.core.messages import plural
from memory.core.store.snapshot import Snapshot
from memory.core.text import accept, printable, version_of
from memory.core.writes.changes import Change, Revised
from memory.core.writes.result import WriteStatus
from memory.models import Link, MemoryRecord, SyncConflict
from memory.services import lookups, purged_text, webhook
from memory.services.access import OpenAgent
from memory.services.agents import opening
from memory.services.decisions import Decision
from memory.services.index import assessment, flags, texts
from memory.services.machines import links
from memory.services.machines.links import Syncing
from memory.services.receipts import AlreadySaved, Attempt
from memory.services.writes import writing
from memory.services.writes.request import Clearance, WriteRequest


@dataclass(frozen=True)
class Offer:
    """What a machine has of one memory."""

    id: UUID  # an offer that is sent again is applied once
    memory: str
    content: str | None  # None if it has no such file
    mark: str  # of the last version that it got. Empty if it has none, or cannot trust it
    base_text: str | None = None  # its previous offer, if the file changed before it could take the answer


@dataclass(frozen=True)
class Reply:
    content: str | None
    mark: str
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Push(Change):
    """Nobody can be asked, so a clash keeps both sides."""

    text: str
    base: str

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        if not snapshot.has_file:
            return Revised(self.text)
        text = merge(self.base, self.text, snapshot.text, snapshot.layout).with_both_sides
        return Revised(text, merged=text != self.text)


@dataclass(frozen=True)
class _Deletion(Change):
    """A file that has changed here meanwhile stays, and goes back to the machine."""

    base: str

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        return Revised("" if snapshot.text == self.base or not snapshot.has_file else snapshot.text)


def exchange(syncing: Syncing, local_id: str, offer: Offer) -> Reply:
    link, agent = links.opened(syncing, local_id)
    opening.require_folder(agent)
    if offer.content is not None:
        _check_room(link, agent, printable(offer.memory), len(accept(offer.content).encode()))
    agent = opening.at_memory(agent, offer.memory, may_be_new=True)
    notes: list[str] = []
    with suppress(AlreadySaved):
        notes = _apply(syncing, link, agent, offer)
    agent = opening.reopened(agent)
    return Reply(agent.snapshot.text if agent.snapshot.has_file else None, links.mark_of(agent.memory), notes)


def _apply(syncing: Syncing, link: Link, agent: OpenAgent, offer: Offer) -> list[str]:
    snapshot = agent.snapshot
    text = purged_text.scrubbed(accept(offer.content or ""), known=snapshot.text)
    base = _base(agent, offer, text)
    request = WriteRequest(
        _Push(text, base or ""),
        f"From {syncing.machine}",
        clearance=Clearance.HAPPENED,
        attempt=Attempt(offer.id, offer.id),
    )
    if offer.content is None:
        if base is not None and snapshot.has_file:
            writing.write(agent, replace(request, change=_Deletion(base), removes_file=True))
        return []
    if text == base and links.mark_of(agent.memory):
        return []
    if link.arrived is None and agent.memory.head is None and agent.record.machine == syncing.machine.name:
        # What it had at first needs no review.
        request = replace(request, decision=Decision(agent.actor.name))
    saved = writing.write(agent, request)
    notes = ["Purged text was taken out."] if text != accept(offer.content) else []
    if saved.status is WriteStatus.UNCHANGED or not saved.old.has_file:
        return notes
    findings = [*_conflict(syncing, saved, base or "", text), *_old_copy(saved, base, text)]
    _flag(saved.agent, findings)
    return [*notes, *(finding.message for finding in findings)]


def _base(agent: OpenAgent, offer: Offer, text: str) -> str | None:
    """What the machine's text was made from. None if that is not known, and then it removes nothing."""
    versions = agent.memory.versions.filter(stored_text__isnull=False).select_related("stored_text")
    marked = versions.filter(pk=lookups.version_id(offer.mark)).first()
    if marked and marked.mark == offer.mark:
        if offer.base_text is not None:
            return purged_text.scrubbed(accept(offer.base_text), known=agent.snapshot.text)
        return None if marked.deleted else marked.text.content
    had_it = offer.content is not None and versions.filter(text_id=version_of(text), deleted=False).exists()
    is_blank = offer.content is not None and text == agent.snapshot.template  # as `create` leaves it
    return text if had_it or is_blank else None


def _conflict(syncing: Syncing, saved: writing.Saved, base: str, text: str) -> list[Finding]:
    if not (clashes := merge(base, text, saved.before, saved.old.layout).clashes):
        return []
    memory = saved.agent.memory
    sides = {"base_text": base, "mine_text": text, "theirs_text": saved.before}
    stored = {name: texts.unsaved(memory, side) for name, side in sides.items()}
    with transaction.atomic():
        for each in stored.values():
            each.save()
        conflict = SyncConflict.objects.create(memory=memory, machine=syncing.machine, **stored)
    message = (
        f"{syncing.machine} and the server changed {plural(len(clashes), 'part')} in different ways. "
        "The file has both texts until someone chooses, on the memory's page."
    )
    return [Finding.about(FindingKind.SYNC_CONFLICT, None, str(conflict.pk), message)]


def _old_copy(saved: writing.Saved, base: str | None, text: str) -> list[Finding]:
    """A restored file looks like an edit that takes newer lines out. Only a person can tell which it is."""
    head = saved.agent.memory.head
    if head is None or base is None or not (lost := match(outline(base), outline(text)).lost):
        return []
    earlier = saved.agent.memory.versions.filter(
        text_id=version_of(text), number__lt=head.number, deleted=False
    ).last()
    if earlier is None:
        return []
    message = (
        f"The file is as in version {earlier.number} again, without {plural(len(lost), 'later line')}. "
        "If it was restored from an old copy, revert this."
    )
    return [Finding.about(FindingKind.OLD_COPY, None, str(head.pk), message)]


def _flag(agent: OpenAgent, findings: list[Finding]) -> None:
    if findings and agent.memory.head:
        with assessment.reassessing(agent.memory, agent.snapshot) as memory:
            flags.add(agent.memory.head, findings)
            webhook.announce(memory, "flagged", agent.actor.name, findings)


def _check_room(link: Link, agent: OpenAgent, name: str, size: int) -> None:
    """A file may always shrink."""
    memories = MemoryRecord.objects.filter(
        agent__links__machine=link.machine_id, end_user=None, has_file=True
    )
    before = (
        memories.filter(agent=agent.record, name=name or agent.memory.name)
        .values_list("size", flat=True)
        .first()
    )
    if before is not None and size <= before:
        return
    used = memories.aggregate(files=Count("pk"), size=Sum("size", default=0))
    if (
        used["files"] + (before is None) > limits.MACHINE_FILES
        or used["size"] + size - (before or 0) > limits.MACHINE_BYTES
    ):
        raise LimitExceeded(
            f"A machine is limited to {limits.MACHINE_FILES:,} files and "
            f"{limits.MACHINE_BYTES // 2**20} MiB. Delete or shorten some."
        )
