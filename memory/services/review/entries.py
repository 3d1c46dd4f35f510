"""What one entry of the inbox shows. `inbox` has the queue of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from memory.core.findings.kinds import RISKY, Finding, FindingKind, ranked
from memory.core.merge.diff import Diff, RowKind, diff
from memory.core.text import split_lines
from memory.models import AgentRecord, MemoryRecord, Proposal, Version
from memory.services.history import baseline
from memory.services.review import signoff, writers
from memory.services.review.lost_lines import Loss
from memory.services.review.outcomes import Prospect
from memory.services.review.routine_users import RoutineUsers
from memory.services.review.rule_advice import RuleAdvice
from memory.services.review.writers import Writers

_MOST_CHANGED_LINES = 60
_MOST_LOSSES = 3
_MOST_FINDINGS = 5
_MOST_CHARACTERS = 20_000
_MOST_COMPARED_LINES = 2_000  # a change of more is only counted, so that it does not slow the inbox


@dataclass(frozen=True)
class LineCounts:
    """What stands in for the diff of a very large change."""

    added: int
    removed: int
    changed: bool = True

    @classmethod
    def if_large(cls, old: str, new: str) -> "LineCounts | None":
        had, has = Counter(split_lines(old)), Counter(split_lines(new))
        counts = cls((has - had).total(), (had - has).total())
        return counts if counts.added + counts.removed > _MOST_COMPARED_LINES else None


@dataclass(frozen=True)
class FileChange:
    """One memory's net change since it was last signed off."""

    memory: MemoryRecord
    writers: Writers
    losses: Sequence[Loss]
    near_rules: Sequence[Finding]

    @cached_property
    def diff(self) -> Diff | LineCounts:
        memory = self.memory
        counts = LineCounts.if_large(
            baseline.accepted(memory), memory.head.text.content if memory.head else ""
        )
        return counts or signoff.net_change(memory)

    @property
    def accepted_version(self) -> str:
        return baseline.accepted_version(self.memory)

    @cached_property
    def fits_in_entry(self) -> bool:
        return _is_short(self.diff)

    @cached_property
    def new_line_numbers(self) -> set[int | None]:
        """The added lines that the diff shows, which a finding therefore need not quote."""
        if isinstance(self.diff, Diff) and self.fits_in_entry:
            return {row.new_number for row in self.diff.rows if row.kind is RowKind.ADDED}
        return set()

    @cached_property
    def credits(self) -> dict[str, Version]:
        return self.writers.credits(self.diff) if isinstance(self.diff, Diff) else {}

    @property
    def hidden_losses(self) -> list[Loss]:
        """The removed lines that the diff does not show, because they were added after the baseline."""
        if not isinstance(self.diff, Diff):
            return []
        shown = {row.text for row in self.diff.rows if row.old_number}
        losses = (
            replace(each, lines=[line for line in each.lines if line not in shown]) for each in self.losses
        )
        return [loss for loss in losses if loss.lines][:_MOST_LOSSES]

    @property
    def waiting(self) -> list[Version]:
        """The last version of each writer's run, and every flagged version."""
        return [*self.writers.waiting, *(flag.version for flag in self.memory.flags.all())]

    @cached_property
    def findings(self) -> list[Finding]:
        memory = self.memory
        standing = [each for each in memory.findings if each.key not in memory.signed_off_findings]
        flags = [flag.finding for flag in memory.flags.all()]
        waiting = [each for each in (*flags, *standing) if each.kind in memory.waiting_kinds]
        return ranked([*waiting, *self.near_rules], _MOST_FINDINGS)


@dataclass(frozen=True)
class Entry:
    """A proposal, an agent's changes across its memories, one user's changes, or all users' routine ones."""

    record: AgentRecord
    proposal: Proposal | None
    risk: int
    since: datetime
    may_review: bool
    changes: Sequence[FileChange] = ()  # the riskiest few
    others: Sequence[tuple[int, int]] = ()  # each further memory that waits, and its latest version's number
    users: RoutineUsers | None = None
    advice: RuleAdvice | None = None  # for a proposal

    @property
    def may_revert(self) -> bool:
        return self.may_review and not any(each.memory.is_rules for each in self.changes)

    @property
    def user_memory(self) -> MemoryRecord | None:
        return next((each.memory for each in self.changes if each.memory.end_user_id), None)

    @property
    def unreviewed(self) -> bool:
        return (self.user_memory or self.record).unreviewed

    @property
    def routine(self) -> bool:
        """Whether it is shown whole and has nothing risky, so that “Select the routine ones” selects it."""
        if self.near_rules or any(change.memory.is_rules for change in self.changes):
            return False
        if self.proposal:
            is_plain = not (self.risky or self.proposal.is_tidy_up)
            return is_plain and self.shows_proposal and not self.has_clashes
        return not (self.risky or self.not_shown)

    @cached_property
    def near_rules(self) -> list[Finding]:
        if self.proposal and self.advice and self.record.project and self.prospect:
            return self.advice.on_proposal(self.prospect)
        return [finding for change in self.changes for finding in change.near_rules]

    @property
    def risky(self) -> bool:
        return self.risk >= RISKY

    @property
    def findings(self) -> list[Finding]:
        if self.prospect:
            return [*self.prospect.findings, *self.near_rules]
        if self.proposal:
            return self.proposal.findings
        return [finding for change in self.changes for finding in change.findings]

    @property
    def has_secret(self) -> bool:
        return any(finding.kind is FindingKind.SECRET for finding in self.findings)

    @cached_property
    def prospect(self) -> Prospect | None:
        """None also for a very large proposal, which is merged only on its own page."""
        return Prospect(self.proposal) if self.proposal and not self._counts else None

    @cached_property
    def _counts(self) -> LineCounts | None:
        return LineCounts.if_large(self.proposal.base, self.proposal.content) if self.proposal else None

    @property
    def proposed(self) -> Diff | LineCounts | None:
        return self.prospect.diff if self.prospect else self._counts

    @property
    def has_clashes(self) -> bool:
        return bool(self.prospect and self.prospect.merge.clashes)

    @cached_property
    def shows_proposal(self) -> bool:
        return self.prospect is not None and _is_short(self.prospect.diff)

    @property
    def waiting(self) -> list[Version]:
        """Empty if only findings wait."""
        return [version for change in self.changes for version in change.waiting]

    @property
    def latest(self) -> Version | None:
        """A reviewer's own save or decision may be newer than the latest version that waits."""
        heads = (change.memory.head for change in self.changes if change.memory.head)
        return max(self.waiting or heads, key=lambda version: version.pk, default=None)

    @cached_property
    def names_writers(self) -> bool:
        return writers.differ(self.waiting)

    @property
    def names_files(self) -> bool:
        """An agent with one file has no need of that file's name."""
        is_other = any(not (each.memory.is_main or each.memory.end_user_id) for each in self.changes)
        return len(self.record.memory_names) > 1 or is_other

    @property
    def seen(self) -> list[tuple[int, int]]:
        """The memories that it shows whole, each at its latest version, as `bulk.sign_off` takes them."""
        return _heads([change for change in self.changes if change.fits_in_entry])

    @property
    def not_shown(self) -> list[tuple[int, int]]:
        """The same for the others. They are reverted with the whole entry, but never signed off with it."""
        return [*_heads([change for change in self.changes if not change.fits_in_entry]), *self.others]

    @property
    def is_selectable(self) -> bool:
        """Whether it has a box for the bulk button. A risky change has one, and a risky proposal does not."""
        if not self.may_review or self.users:
            return False
        return self.routine if self.proposal else not (self.not_shown or self.near_rules)


def describe(entry: Entry) -> dict[str, object]:
    """An entry as programs get it. It takes no diff, so a proposal has the findings that were stored."""
    proposal = entry.proposal
    memories = [proposal.memory] if proposal else [change.memory for change in entry.changes]
    latest = proposal or entry.latest
    findings = [*proposal.findings, *entry.near_rules] if proposal else entry.findings
    return {
        "kind": "proposal" if proposal else "users" if entry.users else "changes",
        "agent": entry.record.agent_id,
        "memories": [memory.name for memory in memories],
        "proposal_id": proposal.pk if proposal else None,
        "author": latest.author if latest else None,
        "since": entry.since.isoformat(),
        "risky": entry.risky,
        "findings": [finding.describe() for finding in findings],
    }


def is_too_long(memory: MemoryRecord, old: str, new: str) -> bool:
    """Whether an entry would not show this change whole."""
    return not _is_short(LineCounts.if_large(old, new) or diff(old, new, memory.layout))


def _heads(changes: Sequence[FileChange]) -> list[tuple[int, int]]:
    return [(change.memory.pk, change.memory.head.number) for change in changes if change.memory.head]


def _is_short(change: Diff | LineCounts) -> bool:
    if not isinstance(change, Diff) or change.added + change.removed + change.moved > _MOST_CHANGED_LINES:
        return False
    return sum(len(row.text) for hunk in change.hunks() for row in hunk.rows) <= _MOST_CHARACTERS
