"""Recording a reviewer's decision: closing the proposal, and remembering the lines that were turned down."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from memory.core.errors import Conflict
from memory.core.markdown.gist import gist, gist_key
from memory.core.markdown.lines import is_fact
from memory.models import Action, Intent, MemoryRecord, Proposal, ProposalStatus, Rejection
from memory.services import audit


@dataclass(frozen=True)
class Decision:
    """What goes with a reviewer's write. It is stored in the write's intent, so a crash cannot lose it."""

    reviewer: str
    proposal: Proposal | None = None  # the one that this write approves
    reply: str = ""  # what the proposal's author is told
    reason: str = ""  # why the rejected lines were turned down
    rejected_lines: tuple[str, ...] = ()
    accepted_lines: tuple[str, ...] = ()  # an earlier rejection of one of these is forgotten

    @classmethod
    def stored_in(cls, intent: Intent) -> "Decision":
        return cls(
            reviewer=intent.reviewer,
            proposal=intent.proposal,
            reply=intent.reply,
            reason=intent.reason,
            rejected_lines=tuple(intent.rejected_lines),
            accepted_lines=tuple(intent.accepted_lines),
        )

    def store_in(self, intent: Intent) -> None:
        intent.reviewer = self.reviewer
        intent.proposal = self.proposal
        intent.reply = self.reply
        intent.reason = self.reason
        intent.rejected_lines = list(self.rejected_lines)
        intent.accepted_lines = list(self.accepted_lines)


@transaction.atomic
def carry_out(memory: MemoryRecord, decision: Decision, at: datetime | None = None) -> None:
    if proposal := decision.proposal:
        close(proposal, ProposalStatus.APPROVED, by=decision.reviewer, reply=decision.reply, at=at)
        audit.record(decision.reviewer, Action.DECIDE, f"Approved {proposal}", memory)
    remember_rejected(memory, decision.rejected_lines, decision.reason, decision.reviewer)
    if decision.accepted_lines:
        known = set(memory.rejections.values_list("key", flat=True))
        memory.rejections.filter(key__in=known.intersection(map(gist_key, decision.accepted_lines))).delete()


def check_pending(proposal: Proposal) -> None:
    """Asks the database. Call it under the memory's lock, where no approval can be under way."""
    status, decided_by = Proposal.objects.values_list("status", "decided_by").get(pk=proposal.pk)
    if status != ProposalStatus.PENDING:
        by = f" by {decided_by}" if decided_by else ""
        raise Conflict(f"This proposal was already {status}{by}, so nothing was done.")


def close(
    proposal: Proposal,
    status: ProposalStatus,
    *,
    by: str = "",
    reply: str = "",
    at: datetime | None = None,
    told: bool = False,
) -> bool:
    """The only way in which a proposal stops being pending. False if it was closed already.

    Give `told` if its author knows, so that their next read does not report it.
    """
    pending = Proposal.objects.filter(pk=proposal.pk, status=ProposalStatus.PENDING)
    decided_at = at or timezone.now()
    return bool(pending.update(status=status, decided_by=by, decided_at=decided_at, reason=reply, told=told))


def remember_rejected(memory: MemoryRecord, lines: Iterable[str], reason: str, reviewer: str) -> None:
    facts = {gist_key(line): line for line in lines if is_fact(line) and gist(line)}
    Rejection.objects.bulk_create(
        [
            Rejection(memory=memory, key=key, text=line, reason=reason, author=reviewer)
            for key, line in facts.items()
        ],
        update_conflicts=True,
        unique_fields=["memory", "key"],
        update_fields=["text", "reason", "author", "created_at"],
    )
