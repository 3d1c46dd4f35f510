"""Records a reviewer's decision: it closes the proposal, and remembers the lines that were rejected."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from itertools import islice

from django.db import transaction
from django.utils import timezone

from memory.core import limits
from memory.core.errors import Outdated
from memory.core.findings.changes import Rulings
from memory.core.markdown.lines import is_fact
from memory.core.markdown.normalize import meaning, meanings
from memory.core.text import version_of
from memory.models import (
    Action,
    AgentRecord,
    AuditEntry,
    Intent,
    MemoryRecord,
    Proposal,
    ProposalStatus,
    Rejection,
)
from memory.services import audit, decisions_file


@dataclass(frozen=True)
class Decision:
    """The decision behind a reviewer's write. The write's intent stores it, so a crash cannot lose it."""

    reviewer: str
    proposal: Proposal | None = None  # the one that this write approves
    reply: str = ""  # what the proposal's author is told
    reason: str = ""  # why the lines were rejected
    rejected_lines: Sequence[str] = ()
    # Lines whose addition or removal was accepted, which ends any earlier rejection of them.
    accepted_lines: Sequence[str] = ()
    kept_lines: Sequence[str] = ()  # lines whose removal was rejected
    edited: bool = False  # whether the reviewer edited the proposed text
    undoes_waiting: bool = False  # whether it reverts changes that were never accepted

    @classmethod
    def stored_in(cls, intent: Intent) -> "Decision":
        return cls(**{each.name: getattr(intent, each.name) for each in fields(cls)})

    def store_in(self, intent: Intent) -> None:
        """Copy the decision into the intent, which has a column for each field."""
        for each in fields(self):
            setattr(intent, each.name, getattr(self, each.name))


def planned(memory: MemoryRecord, decision: Decision, at: datetime | None = None) -> Callable[[], None]:
    """Return a function that stores the decision. The slow work is done now, outside any transaction."""
    remember = to_remember(memory, decision)

    @transaction.atomic
    def write() -> None:
        if proposal := decision.proposal:
            close(proposal, ProposalStatus.APPROVED, by=decision.reviewer, reply=decision.reply, at=at)
            is_own = proposal.user is not None and proposal.user.username == decision.reviewer
            remark = ", their own, as its only reviewer" if is_own and not proposal.is_tidy_up else ""
            detail = f"Approved {proposal}{remark}"
            audit.record(decision.reviewer, Action.DECIDE, detail, memory)
        remember()

    return write


def check_pending(proposal: Proposal) -> None:
    """Raise if the proposal was decided or revised since it was loaded.

    Call this under the memory's lock, so that no approval or revision can be under way.
    """
    now = Proposal.objects.get(pk=proposal.pk)
    if not now.is_pending:
        by = f" by {now.decided_by}" if now.decided_by else ""
        raise Outdated(
            f"This proposal was already {now.get_status_display().lower()}{by}, so nothing was done."
        )
    check_revision(now, proposal.version)


def check_revision(proposal: Proposal, seen_version: str) -> None:
    if seen_version != proposal.version:
        raise Outdated("This proposal was revised after you saw it. Look at it again.")


def close(
    proposal: Proposal,
    status: ProposalStatus,
    *,
    by: str = "",
    reply: str = "",
    at: datetime | None = None,
    told: bool = False,
) -> bool:
    """Close a pending proposal. Nothing else may change its status. Returns False if it was already closed.

    Pass `told` if the author already knows, so that their next read does not report it.
    """
    pending = Proposal.objects.filter(pk=proposal.pk, status=ProposalStatus.PENDING)
    decided_at = at or timezone.now()
    return bool(pending.update(status=status, decided_by=by, decided_at=decided_at, reason=reply, told=told))


def last_decider(subject: AgentRecord | MemoryRecord, pattern: str, since: datetime | None = None) -> str:
    """Who made the latest decision whose audit detail starts with the regex `pattern`, or ""."""
    like = audit.entry("", Action.DECIDE, "", subject)
    made = AuditEntry.objects.filter(
        agent=like.agent,
        record_id=like.record_id,
        action=like.action,
        detail__regex=f"^{re.escape(like.detail)}({pattern})",
    )
    recent = made.filter(created_at__gte=since) if since else made
    return recent.order_by("pk").values_list("person", flat=True).last() or ""


def rulings(memory: MemoryRecord) -> Rulings:
    rows = list(memory.rejections.values_list("text", "reason", "removal"))
    return Rulings(
        unwanted={meaning(text): reason for text, reason, removal in rows if not removal},
        wanted={meaning(text): reason for text, reason, removal in rows if removal},
    )


def to_remember(memory: MemoryRecord, decision: Decision) -> Callable[[], None]:
    """Return a function that stores the decision's rejections, and deletes earlier ones about the same lines.

    If a rejection only repeats an earlier one and gives no reason, the earlier one and its reason are kept.
    """
    # Only facts are remembered, except from a tidy-up, which must not offer again to remove a comment or move
    # a heading.
    is_tidy_up = decision.proposal is not None and decision.proposal.is_tidy_up
    ruled = {
        meaning(line): (line, removal)
        for lines, removal in ((decision.rejected_lines, False), (decision.kept_lines, True))
        for line in lines
        if (is_tidy_up or is_fact(line)) and meaning(line)
    }
    overruled = {*ruled, *(said for line in decision.accepted_lines for said in meanings(line))}
    earlier = memory.rejections.values_list("pk", "text", "removal") if overruled else ()
    outdated = []
    for pk, text, removal in earlier:
        said = meaning(text)
        if not decision.reason and said in ruled and ruled[said][1] == removal:
            del ruled[said]
        elif said in overruled:
            outdated.append(pk)
    rejections = [
        Rejection(
            memory_id=memory.pk,
            key=version_of(said),
            text=line,
            removal=removal,
            reason=decision.reason,
            author=decision.reviewer,
        )
        for said, (line, removal) in islice(ruled.items(), limits.RULINGS_PER_DECISION)
    ]

    def write() -> None:
        Rejection.objects.filter(pk__in=outdated).delete()
        Rejection.objects.bulk_create(rejections, ignore_conflicts=True)
        if outdated or rejections:
            decisions_file.refresh()

    return write
