"""Derives what only the pages need: flags, findings, totals, audit entries, notifications and deltas.

SQLite has one write lock for all agents, so everything is worked out first, and then written in one short
transaction. The memory's `revision` shows whether the rows have changed in between. If only a version was
added meanwhile, the results are saved and the index stays stale.

The index is stale while `files_digest` is empty. If new versions are the cause, `unindexed_from` is the
number of the first.
"""

from collections import Counter
from copy import copy
from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

from django.db.models import F
from django.utils import timezone
from django.utils.timesince import timesince

from memory.core.findings import checks, other_files
from memory.core.findings.changes import Rulings
from memory.core.findings.kinds import Finding
from memory.core.merge import pins
from memory.core.store.snapshot import Snapshot
from memory.core.text import split_lines
from memory.models import Action, AgentRecord, AuditEntry, Flag, Machine, MemoryRecord, Source, Text, Version
from memory.services import audit, call_sql, decisions, transactions, webhook
from memory.services.call_sql import MemoryRows
from memory.services.history import baseline, texts, versions
from memory.services.index import assessment, flags, summary
from memory.services.transactions import Overtaken

_NOTICED_LATE = timedelta(minutes=5)


class _Step(NamedTuple):
    version: Version
    before: str
    after: str


def index(rows: MemoryRows, snapshot: Snapshot, counting: str, *, in_call: bool = False) -> MemoryRecord:
    """Bring a memory's index up to its head, and return its row.

    The index stays stale if the file has changed since. It also stays stale if the memory should be compared
    with the agent's other files, and `in_call` puts that off.
    """
    memory = copy(rows.memory)
    memory.agent = copy(memory.agent)
    loaded = assessment.values_of(memory)
    head_number = memory.head.number if memory.head else 0
    # A version that is not harmless may have added flags or rulings after `rows` was read.
    is_harmless = bool(memory.head and memory.head.harmless)
    stored_flags = []
    if rows.has_flags or not is_harmless:
        stored_flags = list(memory.flags.filter(version__number__lte=head_number).order_by("pk"))
    stored_findings = {flag.pk: flag.stored_finding for flag in stored_flags}
    rulings = decisions.rulings(memory) if rows.has_rejections or not is_harmless else Rulings()

    # Go through the new versions in order, as if each had been indexed when it was written.
    steps, compacted = _unindexed(memory, snapshot)
    old_saves = _accept_old_saves(memory)
    credited = [memory.head] if memory.head and versions.credit_to_git(memory.head, snapshot) else []
    standing = [flag for flag in stored_flags if flag.version_id not in old_saves]
    entries = []
    news = []
    for step in steps:
        entries += _audit_entries(step, snapshot)
        standing, found = _apply_version(memory, snapshot, step, standing, rulings)
        news += [(step.version.author, found)] if found else []
    memory.unindexed_from = None
    standing = [] if _accept_if_committed(memory, snapshot) else standing

    is_recorded = versions.is_recorded(memory, snapshot)
    is_compared_now = is_recorded and not in_call and other_files.are_compared(snapshot.location)
    across = other_files.findings(snapshot) if is_compared_now else None
    if is_recorded:
        summary.summarise(memory, snapshot, counting)
        found = assessment.in_file(memory, snapshot, _own_part(across, memory, snapshot))
        if assessment.assess(memory, found, standing, any_dismissed=rows.has_dismissals):
            standing = []

    with transactions.atomic_without_fsync():
        memory.agent, head_id = _lock(memory)
        agent_loaded = assessment.values_of(memory.agent)
        if is_recorded:
            summary.describe_agent(memory.agent, snapshot)
        for text in compacted:
            call_sql.update(text, ["base", "burden", "runs", "lines", "folded"])
        for entry in entries:
            call_sql.insert(entry)
        Version.objects.filter(pk__in=old_saves).update(decided=True)
        Version.objects.bulk_update(credited, ["author", "commit_id"])
        _save_flags(stored_findings, standing)
        for author, found in news:
            webhook.announce(memory, "flagged", author, found)
        if steps:
            _announce(memory, steps[-1].version, is_synced=rows.is_synced)
        to_save = memory if head_id == memory.head_id else _still_stale(memory, rows.memory, head_number + 1)
        assessment.save(to_save, loaded, agent_loaded)
    memory.revision = to_save.revision
    assessment.outdate_others(memory, across)
    return memory


def _own_part(
    across: dict[str, list[Finding]] | None, memory: MemoryRecord, snapshot: Snapshot
) -> list[Finding]:
    """This memory's part of `across`. If that is None, keep the stored findings and mark it stale."""
    if across is not None:
        return across.get(memory.name, [])
    if other_files.are_compared(snapshot.location):
        memory.files_digest = ""
    return assessment.stored_across(memory)


def _still_stale(memory: MemoryRecord, loaded: MemoryRecord, unindexed_from: int) -> MemoryRecord:
    """The row to save for a memory that got another version while it was being indexed."""
    stale = copy(memory)
    stale.unindexed_from = unindexed_from
    stale.files_digest = ""
    # Reset these to their loaded values, so that saving does not overwrite what the newer version set.
    stale.last_stamp, stale.bom, stale.line_ends = loaded.last_stamp, loaded.bom, loaded.line_ends
    return stale


def _unindexed(memory: MemoryRecord, snapshot: Snapshot) -> tuple[list[_Step], list[Text]]:
    """The versions that are new to the index, and the texts that become deltas."""
    if not (memory.unindexed_from and memory.head):
        return [], []
    chain = call_sql.versions(memory, memory.unindexed_from - 1, memory.head.number)
    memory.head = chain[-1]
    steps = [_Step(version, old.text.content, version.text.content) for old, version in pairwise(chain)]
    if memory.unindexed_from == 1:
        # A first version is compared with the template, or with an empty text if the runtime has no template.
        before = snapshot.template if snapshot.runtime.documented else ""
        steps.insert(0, _Step(chain[0], before, chain[0].text.content))
    return steps, texts.compacted([version.text for version in chain])


def _accept_old_saves(memory: MemoryRecord) -> set[int]:
    """Accept the reviewers' own saves that release 0.1.0 stored as unreviewed, and return their ids."""
    saves = list(baseline.undecided(memory).filter(by_reviewer=True)) if memory.waiting_since else []
    if saves:
        later = memory.versions.filter(number__gte=saves[0].number, stored_text__isnull=False)
        for version in later.order_by("number"):
            if version.decided or version.by_reviewer:
                before = baseline.text_before(version) if version.number > 1 else baseline.accepted(memory)
                baseline.take_in(memory, version, before)
    return {version.pk for version in saves}


def _accept_if_committed(memory: MemoryRecord, snapshot: Snapshot) -> bool:
    """Accept the head if git now has it. Rules may be committed long after their edit was recorded."""
    if not (memory.head and _is_left_to_git(memory.head, snapshot)):
        return False
    baseline.move_to(memory, memory.head)
    return True


def _is_left_to_git(version: Version, snapshot: Snapshot) -> bool:
    """Whether the version is committed, or is part of a git merge that will be committed or aborted."""
    file = snapshot.rules_file
    return file is not None and (file.merging or versions.is_committed(version, snapshot))


def _needs_no_review(version: Version, snapshot: Snapshot) -> bool:
    """Whether the version is the memory's starting point, or is reviewed in git."""
    if _is_left_to_git(version, snapshot):
        return True
    starts_an_agent = versions.starts_an_agent(snapshot) and version.source != Source.TOOL
    return version.number == 1 and (version.decided or starts_an_agent)


def _apply_version(
    memory: MemoryRecord, snapshot: Snapshot, step: _Step, standing: list[Flag], rulings: Rulings
) -> tuple[list[Flag], list[Finding]]:
    """Apply a version to the accepted text and the flags. Returns the flags, and the webhook's findings."""
    version, before, after = step
    if _needs_no_review(version, snapshot):
        baseline.move_to(memory, version)
        _accept_findings(memory, checks.in_text(snapshot, after) if version.proposal_id else [])
        return standing, []
    if version.number == 1:
        memory.accepted_text = before
    if memory.signed_off_findings:
        found = [*checks.in_text(snapshot, after), *assessment.stored_across(memory)]
        _end_sign_offs(memory, found, before, after)
    if version.decided:
        baseline.take_in(memory, version, before)
    is_decision = version.decided and not version.by_reviewer
    if is_decision and not version.undoes_waiting:
        _accept_findings(memory, checks.brought_by(snapshot, before, after))
    news: list[Finding] = []
    # Rules get no flags, because git writes files before it moves HEAD, so a pull first looks like an edit.
    if snapshot.rules_file is None:
        standing, news = flags.renew(memory, standing, before, version, rulings)
    if not (is_decision or version.harmless):
        known = {finding.key for finding in memory.findings}
        risky = [each for each in checks.in_text(snapshot, after) if each.risky and each.key not in known]
        news += assessment.undismissed(memory, risky)
    return standing, [] if is_decision else news


def _end_sign_offs(memory: MemoryRecord, found: list[Finding], before: str, after: str) -> None:
    """End the sign-off of a finding that has left the file, or that is risky and was written again."""
    lines = split_lines(after)
    written = Counter(lines) - Counter(split_lines(before))
    again = {each.key for each in found if each.risky and each.line and lines[each.line - 1] in written}
    memory.signed_off_findings = sorted({each.key for each in found} & {*memory.signed_off_findings} - again)


def _save_flags(stored_findings: dict[int, object], standing: list[Flag]) -> None:
    if ended := stored_findings.keys() - {flag.pk for flag in standing}:
        Flag.objects.filter(pk__in=ended).delete()
    for flag in standing:
        if flag.pk and flag.stored_finding != stored_findings[flag.pk]:  # its line has moved
            call_sql.update(flag, ["stored_finding"])
    if added := [flag for flag in standing if flag.pk is None]:
        Flag.objects.bulk_create(added)


def _announce(memory: MemoryRecord, head: Version, *, is_synced: bool) -> None:
    """Make the new head the agent's latest version, and have its machines sync."""
    if head.pk > (memory.agent.latest_id or 0):
        memory.agent.latest = head
    if is_synced or not head.harmless:  # a machine may have linked since the rows were read
        Machine.objects.filter(links__agent=memory.agent).update(revision=F("revision") + 1)


def _audit_entries(step: _Step, snapshot: Snapshot) -> list[AuditEntry]:
    version, before, after = step
    entries = [audit_entry(version)]
    if not _needs_no_review(version, snapshot) and pins.pinned_facts(before) != pins.pinned_facts(after):
        entries.append(audit.entry(version.author, Action.PIN, f"Changed pins in {version}", version.memory))
    return entries


def audit_entry(version: Version) -> AuditEntry:
    """A version's entry. It has the version's date, so that the history, log and overview agree."""
    detail = f"Version {version.number} ({version.source})"
    if version.has_happened and timezone.now() - version.created_at > _NOTICED_LATE:
        detail += f", noticed {timesince(version.created_at, depth=1)} later"
    entry = audit.entry(version.author, Action.WRITE, detail, version.memory)
    entry.created_at = version.created_at
    entry.source = version.source
    return entry


def _lock(memory: MemoryRecord) -> tuple[AgentRecord, int | None]:
    """Lock the agent's and the memory's rows. Returns the agent's row, and the current head's id."""
    agent = call_sql.lock(AgentRecord, memory.agent_id)
    now = call_sql.lock(MemoryRecord, memory.pk)
    if agent is None or now is None or now.revision != memory.revision:
        raise Overtaken
    return agent, now.head_id


def _accept_findings(memory: MemoryRecord, findings: list[Finding]) -> None:
    """Sign off findings in text that a reviewer has approved, so that they do not return to the inbox."""
    memory.signed_off_findings = sorted({*memory.signed_off_findings, *(each.key for each in findings)})
