"""Works out a memory's open findings, its risk, and whether it is in the inbox."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Model
from django.utils import timezone

from memory.core.findings import checks, other_files
from memory.core.findings.kinds import NOT_DISMISSABLE, Finding, FindingKind, risk_of
from memory.core.store.snapshot import Snapshot
from memory.models import AgentRecord, Flag, MemoryRecord, Policy
from memory.services import call_sql
from memory.services.history import baseline
from memory.services.index import summary

MOST_STORED = 200


def undismissed(
    memory: MemoryRecord, findings: Iterable[Finding], *, any_dismissed: bool = True
) -> list[Finding]:
    """The findings that apply to this memory and were not dismissed."""
    findings = list(findings)
    if any(each.kind is FindingKind.OVER_BUDGET for each in findings) and memory.agent.recalled_at:
        findings = [each for each in findings if each.kind is not FindingKind.OVER_BUDGET]
    if memory.reaches_several_users:  # the template then applies to the users' memories
        findings = [each for each in findings if each.kind is not FindingKind.MISSING_SECTION]
    if not (findings and any_dismissed) or memory.pk is None:
        return findings
    dismissed = set(memory.dismissals.values_list("key", flat=True))
    return [each for each in findings if each.key not in dismissed or each.kind in NOT_DISMISSABLE]


def stored(findings: Iterable[Finding]) -> list[dict[str, object]]:
    """The findings as JSON. Risky ones come first, in case there are too many to keep."""
    return [finding.dump() for finding in sorted(findings, key=lambda each: not each.risky)[:MOST_STORED]]


def in_file(memory: MemoryRecord, snapshot: Snapshot, across: list[Finding] | None = None) -> list[Finding]:
    """The findings in a memory's file.

    `across` has those that involve the agent's other files, which are read if it is None. A file that cannot
    be decoded has no version to flag, so it gets a finding here if the policy requires review.
    """
    if not snapshot.has_file:
        return []
    if not snapshot.error:
        across = other_files.in_memory(snapshot) if across is None else across
        return [*checks.in_text(snapshot, snapshot.text), *across]
    if not (snapshot.contents and memory.head and memory.agent.policy in (Policy.REVIEW, Policy.FROZEN)):
        return []
    message = (
        "The file was changed by another program, and cannot be read as text. Save it as UTF-8 in a text "
        "editor."
    )
    return [Finding.about(FindingKind.OUTSIDE_EDIT, None, str(snapshot.contents.stamp), message)]


def stored_across(memory: MemoryRecord) -> list[Finding]:
    """The stored findings that involve the agent's other files."""
    return [finding for finding in memory.findings if finding.other_memory]


def outdate_others(memory: MemoryRecord, across: dict[str, list[Finding]] | None) -> None:
    """Mark the agent's other memories stale if this change adds or removes one of their findings."""
    if across is None:  # the files were not compared
        return
    others = memory.agent.own_memories.exclude(pk=memory.pk).exclude(files_digest="")
    outdated = [
        other.pk
        for other in others.defer("accepted_text")
        if len(other.stored_findings) < MOST_STORED
        and stored_across(other) != undismissed(other, across.get(other.name, []))
    ]
    summary.mark_stale(MemoryRecord.objects.filter(pk__in=outdated))


def assess(
    memory: MemoryRecord, found: list[Finding], flags: Sequence[Flag] = (), *, any_dismissed: bool = True
) -> bool:
    """Set the fields by which the inbox lists and ranks a memory. `found` is the result of `in_file`.

    Returns True if the baseline has moved to the head, in which case the caller deletes the flags. The caller
    also saves the memory.
    """
    everything = [*found, *(flag.finding for flag in flags)]
    open_keys = {each.key for each in undismissed(memory, everything, any_dismissed=any_dismissed)}
    findings = [finding for finding in found if finding.key in open_keys]
    flagged = [flag.finding for flag in flags if flag.finding.key in open_keys]
    memory.stored_findings = stored(findings)
    memory.has_secret = any(finding.kind is FindingKind.SECRET for finding in findings)

    head = memory.head
    memory.unreviewed = head is not None and head.text_id != baseline.accepted_version(memory)
    if memory.is_rules and not memory.unreviewed:  # committed rules were reviewed in git, findings included
        memory.signed_off_findings = sorted({finding.key for finding in found})
        flagged = []
    # The unreviewed changes have all been decided, or have cancelled each other out.
    is_cleared = head is not None and head != memory.baseline and not (memory.unreviewed or flagged)
    if head and is_cleared:
        baseline.move_to(memory, head)
    signed_off = set(memory.signed_off_findings)
    waiting = [*flagged, *(finding for finding in findings if finding.key not in signed_off)]
    memory.risk = risk_of(waiting)
    memory.waiting_kinds = sorted({finding.kind for finding in waiting})
    if not waiting and not memory.unreviewed:
        memory.waiting_since = None
    elif memory.waiting_since is None:
        oldest = (baseline.undecided(memory).first() or head) if head and head != memory.baseline else None
        memory.waiting_since = oldest.created_at if oldest and not oldest.decided else timezone.now()
    return is_cleared


@contextmanager
def reassessing(memory: MemoryRecord, snapshot: Snapshot) -> Iterator[MemoryRecord]:
    """Lock a memory's row for the block to change, and then assess the memory again."""
    found = in_file(memory, snapshot)
    with transaction.atomic():
        agent = AgentRecord.objects.select_for_update().get(pk=memory.agent_id)
        locked = agent.memories.select_for_update(no_key=True).get(pk=memory.pk)
        loaded = values_of(locked), values_of(agent)
        yield locked
        if assess(locked, found, list(locked.flags.all())):
            locked.flags.all().delete()
        if locked.head_id != memory.head_id or locked.files_digest != memory.files_digest:
            locked.files_digest = ""  # the snapshot is out of date, so have the next request assess it again
        save(locked, *loaded)


def values_of(row: Model) -> dict[str, object]:
    return {field.name: getattr(row, field.attname) for field in row._meta.fields if not field.generated}


def save(memory: MemoryRecord, loaded: dict[str, object], agent_loaded: dict[str, object]) -> None:
    """Save the changed fields of a memory and its agent, after updating the agent's totals.

    `loaded` and `agent_loaded` are their `values_of` from before the changes. The caller has locked both
    rows.
    """
    memory.revision += 1
    _save_changes(memory, loaded)
    agent = memory.agent
    is_the_only_own = agent.kind.documented and not memory.end_user_id
    summary.sum_up(agent, [memory] if is_the_only_own else None)
    _save_changes(agent, agent_loaded)


def _save_changes(row: Model, loaded: dict[str, object]) -> None:
    if changed := [name for name, value in values_of(row).items() if value != loaded[name]]:
        call_sql.update(row, changed)
