"""One sync request: merges a machine's text into a memory, and replies with the result."""

from dataclasses import dataclass, field, replace

from django.db.models import Count, Sum

from memory.core import limits
from memory.core.errors import InvalidInput, LimitExceeded
from memory.core.merge.three_way import merge
from memory.core.runtimes.rules_survey import Survey, Surveyed
from memory.core.store import mirrors
from memory.core.text import accept, printable, version_of
from memory.core.writes.changes import Replace
from memory.core.writes.result import WriteStatus
from memory.models import Link, MemoryRecord
from memory.services import lookups, purged_text
from memory.services.access import OpenAgent
from memory.services.agents import open_agents
from memory.services.decisions import Decision
from memory.services.machines import links, merge_base, renames, sync_notices
from memory.services.machines.links import Syncing
from memory.services.machines.merge_base import Base, Doubt
from memory.services.machines.offers import Deletion, Offer, Push, note_of
from memory.services.machines.sync_notices import Sides
from memory.services.receipts import AlreadySaved
from memory.services.writes import write_path
from memory.services.writes.request import Clearance, WriteRequest


@dataclass(frozen=True)
class Reply:
    content: str | None
    mark: str
    trail: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def exchange(syncing: Syncing, local_id: str, offer: Offer) -> Reply:
    link, agent = links.opened(syncing, local_id)
    open_agents.require_folder(agent)
    text = None if offer.content is None else accept(offer.content)
    known = links.memory_named(agent, offer.memory)
    if text is None and known is None:
        return Reply(None, "")
    if agent.snapshot.rules_file is not None:
        return _copy_rules(syncing, link, agent, offer.memory, text)
    base = merge_base.find(link, known, text, offer)
    request = WriteRequest(
        Push("", ""), note_of(syncing.machine), clearance=Clearance.HAPPENED, attempt=offer.attempt()
    )
    notes = []
    if text is not None:
        _check_machine_limits(link, agent, printable(offer.memory), len(text.encode()))
    if text is not None and text != base.text:
        source = renames.source_of(link, agent, offer, text)
        if source and source.is_here:
            renames.move(agent, source, offer, request)
            notes.append(f"Renamed from {source.memory.name}.")
            base = source.base if base.text is None else base
        else:
            renames.check_free(agent, offer.memory)
            base = replace(base, doubt=base.doubt or Doubt.DELETED) if source else base
            if former := source.memory if source else known:
                base = replace(base, twin=renames.name_given_elsewhere(former, syncing.machine))
    agent = open_agents.at_memory(agent, offer.memory, may_be_new=True)
    if text is not None and (scrubbed := purged_text.scrubbed(text, known=agent.snapshot.text)) != text:
        text = scrubbed
        notes.append("Purged text was taken out.")
    if link.arrived is None and agent.memory.head is None and agent.record.machine == syncing.machine.name:
        # The text that a machine sends in its first sync needs no review.
        request = replace(request, decision=Decision(agent.actor.name))
        base = Base(None)
    is_missing_on_server = not links.mark_of(agent.memory)
    mine = _text_to_merge(agent, offer, base, text)
    sides = Sides(
        syncing.machine, agent.memory, replace(base, text=None) if is_missing_on_server else base, text, mine
    )
    if mine == sides.base.text or (mine is None and not agent.snapshot.has_file):
        findings = sides.findings(agent.snapshot)
        sync_notices.flag(agent, findings)
        notes += [finding.message for finding in findings]
    else:
        notes += _write(agent, request, offer, sides)
    agent = open_agents.reopened(agent)
    content = agent.snapshot.text if agent.snapshot.has_file else None
    return Reply(content, links.mark_of(agent.memory), merge_base.trail_of(agent.memory), notes)


def note_checkout_gone(syncing: Syncing, local_id: str) -> None:
    """Record that a machine no longer has a checkout. Its rules count as deleted, and keep their history.

    This is safe only for rules, which git also has. The server may have the only copy of a memory.
    """
    link, agent = links.opened(syncing, local_id)
    location = agent.snapshot.location
    if link.is_joined or location.profile is None or agent.snapshot.rules_file is None:
        raise InvalidInput(f"{agent.id} is not the rules of a checkout on this machine, so it is kept.")
    names = location.runtime.memories()
    # No commit has these files any more, so their deletion needs no review.
    survey = Survey(dict.fromkeys(names, Surveyed()))
    mirrors.write(location.folder, replace(location.profile, rules=survey, gone=True))
    for name in reversed(names):  # the main file is last, since deleting it marks the agent as gone
        link, agent = links.opened(syncing, local_id)
        _copy_rules(syncing, link, agent, name, None)


def _copy_rules(syncing: Syncing, link: Link, agent: OpenAgent, name: str, text: str | None) -> Reply:
    """Overwrite our copy of a rules file with the machine's text, less any purged text. It is not merged."""
    if agent.record.machine != syncing.machine.name:
        raise InvalidInput(
            f"{agent.id} is a project's rules in another checkout, so git keeps it up to date. Commit the "
            "file here too, or stop syncing it."
        )
    if text is not None:
        _check_machine_limits(link, agent, printable(name), len(text.encode()))
    agent = open_agents.at_memory(agent, name, may_be_new=True)
    content = text and purged_text.scrubbed(text, known=agent.snapshot.text)
    notes = [] if content == text else ["Purged text was taken out of the server's copy."]
    if content != (agent.snapshot.text if agent.snapshot.has_file else None):
        file = agent.snapshot.rules_file
        is_first = link.arrived is None and agent.memory.head is None
        # Once purged text is removed, the digest no longer matches the commit, so check the original.
        was_committed = bool(text and content != text and file and file.digest == version_of(text))
        request = WriteRequest(
            Replace(content or ""),
            note_of(syncing.machine),
            clearance=Clearance.HAPPENED,
            decision=Decision(agent.actor.name) if is_first or was_committed else None,
            removes_file=content is None,
        )
        agent = write_path.write(agent, request).agent
        notes.append("Deleted on the server too." if content is None else "Sent.")
    return Reply(content, links.mark_of(agent.memory), notes=notes)


def _text_to_merge(agent: OpenAgent, offer: Offer, base: Base, text: str | None) -> str | None:
    """The machine's side of the merge. If the base is in doubt, lines that its text lacks are put back."""
    is_blank = text == agent.snapshot.template and not offer.mark  # as `create` leaves it
    if is_blank and agent.snapshot.has_file:
        return base.text
    if base.accepts_removals or base.text is None:
        return text
    return merge("", text or "", base.text, agent.snapshot.layout).with_both_sides


def _write(agent: OpenAgent, request: WriteRequest, offer: Offer, sides: Sides) -> list[str]:
    """Merge and save the machine's text or deletion. Returns the notes for the machine."""
    base = sides.base.text or ""
    change = Deletion(base) if sides.mine is None else Push(sides.mine, base)
    try:
        saved = write_path.write(
            agent, replace(request, change=change, removes_file=sides.mine is None, flags=sides.findings)
        )
    except AlreadySaved:  # this is a retry, after the first reply was lost
        since = min(lookups.version_id(offer.mark), agent.memory.head_id or 0)
        was_applied = agent.memory.versions.filter(pk__gt=since, note=request.note).exists()
        flagged = [flag.finding for flag in agent.memory.flags.filter(version__gte=since)]
        findings = [finding for finding in flagged if finding.kind in sync_notices.KINDS]
    else:
        findings = list(saved.flagged)
        was_applied = saved.status is not WriteStatus.UNCHANGED or not saved.agent.snapshot.has_file
        if agent.memory.head is None:  # a first version carries no flags
            sync_notices.flag(saved.agent, findings)
    sent = "Deleted on the server too." if sides.mine is None else "Sent."
    return [*([sent] if was_applied else []), *(finding.message for finding in findings)]


def _check_machine_limits(link: Link, agent: OpenAgent, name: str, size: int) -> None:
    """Refuse a file that would take the machine over its limits. A file may always shrink."""
    memories = MemoryRecord.objects.filter(
        agent__links__machine=link.machine_id, end_user=None, has_file=True
    )
    this = memories.filter(agent=agent.record, name=name or agent.memory.name)
    before = this.values_list("size", flat=True).first()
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
