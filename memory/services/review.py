"""Reviewing changes that have been made: signing off, reverting, pinning and dismissing."""

from collections.abc import Callable, Collection
from dataclasses import replace

from django.db import transaction

from memory.core import pins
from memory.core.diff import Diff, diff
from memory.core.errors import Conflict, InvalidInput, NotFound
from memory.core.findings import checks
from memory.core.findings.kinds import Finding, Kind
from memory.core.text import split_lines
from memory.models import Action, AgentRecord, Flag, Role, Version
from memory.services import assessment, audit, history, lines, rejections, writing
from memory.services.access import OpenAgent
from memory.services.gate import Clearance


def findings(agent: OpenAgent, text: str | None = None) -> list[Finding]:
    """What is found in the memory, or in a draft of it, and has not been dismissed."""
    text = agent.snapshot.text if text is None else text
    found = assessment.undismissed(agent.record, checks.in_text(agent.snapshot, text))
    return with_writers(agent, text, found)


def with_writers(agent: OpenAgent, text: str, found: list[Finding]) -> list[Finding]:
    """The same findings, with each conflict saying who wrote its two lines."""
    return [
        _credited(agent, text, each) if each.kind is Kind.CONFLICT and at < 50 else each
        for at, each in enumerate(found)
    ]


def flags(agent: OpenAgent) -> list[Flag]:
    """The findings about changes that nobody has signed off, newest first."""
    rows = list(agent.record.flags.select_related("version").order_by("-pk")[: assessment.MOST_STORED])
    shown = assessment.undismissed(agent.record, (row.finding for row in rows))
    return [row for row in rows if row.finding in shown]


def all_findings(agent: OpenAgent) -> list[Finding]:
    return [*findings(agent), *(flag.finding for flag in flags(agent))] if agent.snapshot.has_file else []


def net_change(record: AgentRecord) -> Diff:
    """From the version that was last signed off to the latest."""
    old, new = (version.text.content if version else "" for version in (record.baseline, record.head))
    return diff(old, new)


def sign_off(agent: OpenAgent, number: int) -> None:
    """Accept the memory as it was in the version that the reviewer saw. Later changes stay in the inbox."""
    agent.require(Role.REVIEWER)
    version = history.numbered(agent, number)
    keys = [finding.key for finding in checks.in_text(agent.snapshot, version.text.content)]

    def accept_it(record: AgentRecord) -> None:
        if record.baseline is None or record.baseline.number <= number:
            record.baseline, record.signed_off_findings, record.waiting_since = version, keys, None
            record.flags.filter(version__number__lte=number).delete()

    _reassess(agent, f"Signed off version {number}", accept_it)


def keep_and_revert(
    agent: OpenAgent, since: int, number: int, reverted: Collection[str], reason: str
) -> None:
    """Undo some of the changes between two versions, and sign off the rest."""
    agent.require(Role.REVIEWER)
    seen = history.numbered(agent, number)
    if reverted:
        changes = history.compare(history.numbered(agent, since), seen)
        saved = _revert(agent, seen, changes.without(reverted), changes.added_lines(reverted), reason)
        agent, head = saved.agent, saved.agent.record.head
        if head and saved.before == seen.text.content and head.text_id == saved.version:
            number = head.number
    sign_off(agent, number)


def revert_version(agent: OpenAgent, number: int, reason: str = "") -> writing.Saved:
    """Undo one version's change, and keep what came after it."""
    agent.require(Role.REVIEWER)
    version, earlier = history.numbered(agent, number), history.numbered(agent, number - 1)
    saved = _revert(
        agent, version, earlier.text.content, history.compare(earlier, version).added_lines(), reason
    )
    _reassess(
        saved.agent,
        f"Reverted version {number}",
        lambda record: record.flags.filter(version=version).delete(),
    )
    return saved


def toggle_pin(agent: OpenAgent, number: int, seen_version: str) -> writing.Saved:
    text = writing.known_text(agent, seen_version)
    if text is None:
        raise Conflict("The memory has changed. Reload the page, then pin the line.")
    return writing.save(agent, pins.toggled(text, number), base_version=seen_version, note="Changed a pin")


def dismiss(agent: OpenAgent, key: str) -> None:
    agent.require(Role.REVIEWER)
    if len(key) != 32 or not (key.isascii() and key.isalnum()):
        raise NotFound("There is no such finding.")
    _reassess(
        agent,
        "Dismissed a finding",
        lambda record: record.dismissals.get_or_create(key=key, defaults={"author": agent.actor.name}),
    )


def undo_dismissals(agent: OpenAgent) -> None:
    agent.require(Role.REVIEWER)
    _reassess(agent, "Undid the dismissals", lambda record: record.dismissals.all().delete())


def _revert(agent: OpenAgent, seen: Version, text: str, unwanted: list[str], reason: str) -> writing.Saved:
    reason = rejections.checked_reason(reason)
    if seen.deleted and agent.snapshot.has_file:
        raise InvalidInput("The file has been written again since it was deleted. Restore a version instead.")
    note = f"Reverted lines of version {seen.number}"
    saved = writing.save(agent, text, base_version=seen.text_id, note=note, clearance=Clearance.OVERRIDING)
    rejections.remember(agent, unwanted, reason)
    return saved


def _reassess(agent: OpenAgent, decision: str, change: Callable[[AgentRecord], object]) -> None:
    with transaction.atomic():
        record = AgentRecord.objects.select_for_update().get(pk=agent.record.pk)
        change(record)
        audit.record(agent.actor.name, Action.DECIDE, decision, record)
        assessment.assess(record, agent.snapshot)
        if (record.head_id, record.fingerprint) != (agent.record.head_id, agent.record.fingerprint):
            record.fingerprint = ""  # the snapshot is out of date, so the next look assesses it again
        record.save()


def _credited(agent: OpenAgent, text: str, finding: Finding) -> Finding:
    written, saved = split_lines(text), set(split_lines(agent.snapshot.text))
    sides = [(number, written[number - 1]) for number in (finding.other_line, finding.line) if number]
    credits = [
        f"Line {line.number} is by {line.version.author}, {line.version.created_at:%Y-%m-%d}."
        for line in lines.blame(agent.record, sides)
        if line.version and line.text in saved
    ]
    return replace(finding, message=" ".join([finding.message, *credits]))
