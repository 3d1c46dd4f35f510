"""Approving, rejecting, revising and withdrawing proposals, and who may do so."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from django.db import transaction
from django.db.models import Q, QuerySet

from memory.core.errors import Forbidden, InvalidInput, NotFound, Outdated
from memory.core.findings.secrets import masked, masked_below_labels
from memory.core.merge import operations
from memory.core.merge.clashes import Side
from memory.core.merge.diff import Diff, RowKind, diff
from memory.core.merge.three_way import merge, merged_text, overlaid
from memory.core.messages import quoted
from memory.core.store import atomic_save
from memory.core.store.snapshot import Snapshot
from memory.core.text import accept, split_lines, version_of
from memory.core.writes.changes import Change, Replace, Revised
from memory.models import Action, Caller, Proposal, ProposalStatus, Role
from memory.services import access, audit, decisions
from memory.services.access import Actor, OpenAgent
from memory.services.agents import open_agents
from memory.services.decisions import Decision
from memory.services.index import catch_up
from memory.services.review import rejections, tidy_rows
from memory.services.review.outcomes import Prospect, after_reason
from memory.services.writes import proposals, seen_copies, write_path
from memory.services.writes.request import Clearance, WriteRequest

_RETRIES = 5


class _FileChanged(Outdated):
    pass


@dataclass(frozen=True)
class _Approved(Change):
    """Replaces `before` with `text`. It refuses any other file, for which the outcome would be wrong."""

    before: str
    text: str

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        if snapshot.text != self.before:
            raise _FileChanged("The memory keeps changing, so nothing was done. Try again.")
        return Revised(self.text)


def of_agent(agent: OpenAgent) -> QuerySet[Proposal]:
    return agent.memory.proposals.order_by("-pk")


def find(agent: OpenAgent, proposal_id: int) -> Proposal:
    if proposal := of_agent(agent).filter(pk=proposal_id).first():
        return proposal
    raise NotFound(f"{agent.memory} has no proposal {proposal_id}.")


def is_author(actor: Actor, proposal: Proposal) -> bool:
    return proposal.user_id is not None and actor.user is not None and proposal.user_id == actor.user.pk


def needs_another(actor: Actor, proposal: Proposal) -> bool:
    """Nobody approves their own proposal, unless nobody else could. An open invitation does not count.

    Whoever asks for a tidy-up has not written its rows, and so may approve it.
    """
    if proposal.is_tidy_up or not is_author(actor, proposal):
        return False
    others = access.reviewers_of(proposal.memory.agent).exclude(username=actor.name)
    return others.filter(Q(last_login__isnull=False) | Q(is_superuser=True)).exists()


def approve(
    agent: OpenAgent,
    proposal_id: int,
    seen_version: str,
    *,
    file_version: str = "",
    edited: str | None = None,
    without: Collection[str] = (),
    sides: Mapping[str, Side] | None = None,
    reason: str = "",
) -> write_path.Saved | None:
    """Merge a proposal into the file, once: with the chosen sides, without the ticked changes, and as edited.

    `file_version` is the text that it was shown against, and by default the present one. A clash raises
    `MergeConflict`, unless `sides` decides it. If nothing of it is left, it is rejected, and this gives None.
    """
    agent.require(Role.REVIEWER)
    proposal = _pending(agent, proposal_id, seen_version)
    reason = rejections.checked_reason(reason)
    if needs_another(agent.actor, proposal):
        audit.record(agent.actor.name, Action.REFUSAL, f"Approving their own {proposal}", agent.memory)
        raise Forbidden("Nobody approves their own proposal. Ask a teammate to review it.")

    shown = _as_shown(agent, proposal, seen_version, file_version)
    if proposal.is_tidy_up:
        if edited is not None or sides or not set(without) <= {row.id for row in shown.rows}:
            raise InvalidInput(
                "A tidy-up is decided only by approving or rejecting its rows. Reload the page."
            )
        apply = partial(_apply_rows, shown=shown, without=without, reason=reason)
    else:
        edited = shown.text if edited is None else accept(edited)
        text = _as_entered(shown, edited, without, sides or {})
        apply = partial(_apply, shown=shown, text=text, edited=edited, sides=sides or {}, reason=reason)
    for _ in range(_RETRIES):
        with suppress(_FileChanged):
            return apply(agent)
        agent = open_agents.reopened(agent)
    return apply(agent)


def _as_entered(shown: Prospect, edited: str, without: Collection[str], sides: Mapping[str, Side]) -> str:
    """The choices, the ticks and the edit were each made to the text that was shown, so they are merged."""
    text = shown.text_with(sides)
    for part in (shown.diff.without(without) if without else shown.text, edited):
        together = merge(shown.text, part, text, shown.layout)
        for clash in together.clashes:
            line = next(filter(None, (*clash.base, *clash.mine, *clash.theirs)), "")
            line = masked(masked_below_labels(line, (shown.text, part, text)))
            raise InvalidInput(
                f"Your edit and your tick or choice disagree about {quoted(line)}, "
                "so nothing was done. Take one of them back."
            )
        text = together.text({})
    return text


def _apply(
    agent: OpenAgent, *, shown: Prospect, text: str, edited: str, sides: Mapping[str, Side], reason: str
) -> write_path.Saved | None:
    """Write `text`, with what the file has gained since it was shown, and record what was rejected."""
    proposal, before, layout = shown.proposal, agent.snapshot.text, shown.layout
    asked = shown if before == shown.in_file else Prospect(proposal, before)
    if not set(asked.blocking_pins) <= set(shown.blocking_pins):
        raise Outdated(
            "A line that this changes has just been pinned, so nothing was done. Look at it again."
        )
    result = merged_text(shown.in_file, text, before, sides, layout)
    reply = after_reason(reason, asked.about_pins_in(result))
    if result == before and (asked.text != before or asked.blocking_pins):
        _reject(agent, proposal.pk, proposal.version, reason, reply=reply or "None of it was applied.")
        return None

    applied = diff(before, result, layout)
    gone = {row.text for row in applied.rows if not row.new_number}
    not_rejected = {*split_lines(result), *_reworded(diff(shown.text, edited, layout))}
    decision = Decision(
        reviewer=agent.actor.name,
        proposal=proposal,
        reply=reply if asked.text != before or result != before else reply or "The memory had it already.",
        reason=reason,
        rejected_lines=tuple(set(asked.diff.added_lines()) - not_rejected),
        kept_lines=tuple(set(asked.diff.removed_lines()) - gone),
        accepted_lines=(*applied.added_lines(), *applied.removed_lines()),
        edited=edited != shown.text,
    )
    done = "Approved" if result == asked.text else "Edited and approved"
    note = f"{done} by {agent.actor.name}"[:200]
    request = WriteRequest(_Approved(before, result), note, clearance=Clearance.APPROVED, decision=decision)
    return write_path.write(agent, request)


def _apply_rows(
    agent: OpenAgent, *, shown: Prospect, without: Collection[str], reason: str
) -> write_path.Saved | None:
    """Write the rows of a tidy-up that were shown and not ticked, as far as they still hold."""
    proposal, before = shown.proposal, agent.snapshot.text
    rejected = {at for at in shown.operations if tidy_rows.row_id(at) in without}
    holding = Prospect(proposal, before).operations
    chosen = [each for at, each in holding.items() if at in shown.operations and at not in rejected]
    result = operations.applied(before, chosen, shown.layout)
    if result == before:
        _reject(
            agent,
            proposal.pk,
            proposal.version,
            reason,
            reply=reason or "None of it was applied.",
            rows=rejected,
        )
        return None
    applied = diff(before, result, shown.layout)
    decision = replace(
        _rejecting(proposal, rejected, agent.actor.name, reason),
        reply=reason,
        accepted_lines=(*applied.added_lines(), *applied.removed_lines()),
    )
    note = f"Tidy-up, approved by {agent.actor.name}"[:200]
    request = WriteRequest(_Approved(before, result), note, clearance=Clearance.APPROVED, decision=decision)
    return write_path.write(agent, request)


def _rejecting(proposal: Proposal, rows: Collection[int], reviewer: str, reason: str) -> Decision:
    """The lines of these rows of a tidy-up are to stay, and their new wordings are not wanted."""
    lines = split_lines(proposal.base)
    rejected = [each for at, each in enumerate(proposal.operations) if at in rows]
    return Decision(
        reviewer,
        proposal,
        reason=reason,
        rejected_lines=tuple(each.text for each in rejected if each.rewords),
        kept_lines=tuple(lines[number - 1] for each in rejected for number in each.lines),
    )


def _reworded(edit: Diff) -> Iterator[str]:
    """The lines that an edit reworded or replaced. Those were not rejected."""
    for _, run in groupby(edit.rows, key=lambda row: row.kind is RowKind.SAME):
        rows = list(run)
        has_a_new_line = any(
            row.kind is RowKind.ADDED and row.change_id and not row.counterpart for row in rows
        )
        yield from (
            row.text for row in rows if row.kind is RowKind.REMOVED and (row.counterpart or has_a_new_line)
        )


def reject(agent: OpenAgent, proposal_id: int, seen_version: str, reason: str) -> None:
    agent.require(Role.REVIEWER)
    if not (reason := rejections.checked_reason(reason)):
        raise InvalidInput("Give a reason for rejecting the proposal. The proposer is told it.")
    _reject(agent, proposal_id, seen_version, reason, reply=reason)


def _reject(
    agent: OpenAgent,
    proposal_id: int,
    seen_version: str,
    reason: str,
    *,
    reply: str,
    rows: Collection[int] | None = None,
) -> None:
    """`reason` is remembered with the lines, and `reply` is what the author is told.

    For a tidy-up, `rows` are the rows to remember as rejected. By default they are all that still apply.
    """
    reviewer = agent.actor.name
    with _no_write_under_way(agent):
        proposal = _pending(agent, proposal_id, seen_version)
        asked = Prospect(proposal)
        if proposal.is_tidy_up:
            decision = _rejecting(proposal, asked.operations if rows is None else rows, reviewer, reason)
        else:
            added, removed = tuple(asked.diff.added_lines()), tuple(asked.diff.removed_lines())
            decision = Decision(reviewer, reason=reason, rejected_lines=added, kept_lines=removed)
        remember = decisions.to_remember(agent.memory, decision)
        callers = _callers_without(agent, proposal)
        with transaction.atomic():
            decisions.close(proposal, ProposalStatus.REJECTED, by=reviewer, reply=reply)
            audit.record(reviewer, Action.DECIDE, f"Rejected {proposal}", agent.memory)
            remember()
            Caller.objects.bulk_update(callers, ["seen"])


def revise(
    agent: OpenAgent,
    proposal_id: int,
    seen_version: str,
    *,
    file_version: str = "",
    edited: str | None = None,
    without: Collection[str] = (),
    sides: Mapping[str, Side] | None = None,
    reason: str = "",
) -> write_path.Saved:
    """Change the actor's own proposal. It takes what `approve` does. An agent revises by writing again."""
    _require_author(agent, find(agent, proposal_id))
    proposal = _pending(agent, proposal_id, seen_version)
    if proposal.is_tidy_up:
        raise InvalidInput("A tidy-up cannot be revised. Withdraw it, and ask for another.")
    shown = _as_shown(agent, proposal, seen_version, file_version)
    chosen = {clash.key: Side.MINE for clash in shown.merge.clashes} | dict(sides or {})
    text = _as_entered(shown, shown.text if edited is None else accept(edited), without, chosen)
    change = Replace(text, shown.file_version, shown.in_file, sides or {})
    return write_path.write(agent, WriteRequest(change, reason, revises=proposal))


def caught_up(
    agent: OpenAgent,
    now: Prospect,
    seen_version: str,
    file_version: str,
    edited: str | None,
    ticks: list[str],
) -> tuple[Prospect, str, list[str]]:
    """The proposal to show next, with someone's edit and ticks moved to it from the one that they saw.

    If the file has since changed a line that they edited, it stays as they saw it, so that approving asks.
    """
    if now.proposal.is_tidy_up:  # its ticks name rows, and not lines
        return now, now.text, ticks
    try:
        shown = _as_shown(agent, now.proposal, seen_version, file_version)
    except Outdated:
        return now, now.text if edited is None else edited, []
    has_no_new_pin = set(now.blocking_pins) <= set(shown.blocking_pins)
    if edited is not None and has_no_new_pin and merge(shown.text, edited, now.text, now.layout).clashes:
        now = Prospect(now.proposal, shown.in_file)
    if shown.diff.rows != now.diff.rows:
        ticked = {(row.kind, row.text) for row in shown.diff.rows if row.change_id in ticks}
        ticks = [row.change_id for row in now.diff.rows if (row.kind, row.text) in ticked]
    return now, now.text if edited is None else overlaid(shown.text, edited, now.text, now.layout), ticks


def withdraw(agent: OpenAgent, proposal: Proposal, reason: str = "") -> bool:
    """Take back the actor's own proposal. False if it is no longer pending."""
    _require_author(agent, proposal)
    reason = rejections.checked_reason(reason)
    with _no_write_under_way(agent):
        callers = _callers_without(agent, proposal)
        with transaction.atomic():
            if withdrawn := proposals.withdraw(agent, proposal, reason):
                Caller.objects.bulk_update(callers, ["seen"])
    return withdrawn


def describe(proposal: Proposal) -> dict[str, object]:
    return {
        "id": proposal.pk,
        "status": proposal.status,
        "author": proposal.author,
        "created_at": proposal.created_at.isoformat(),
        "version": proposal.version,
        "content": proposal.content,
        "findings": [finding.describe() for finding in proposal.findings],
        "decided_by": proposal.decided_by or None,
        "reason": masked(proposal.reason),
    }


def _pending(agent: OpenAgent, proposal_id: int, seen_version: str) -> Proposal:
    proposal = find(agent, proposal_id)
    decisions.check_pending(proposal)
    decisions.check_revision(proposal, seen_version)
    return proposal


def _require_author(agent: OpenAgent, proposal: Proposal) -> None:
    if not is_author(agent.actor, proposal):
        raise Forbidden(
            f"Only its author can change {proposal}. Comment on it, or ask a reviewer to reject it."
        )


def _as_shown(agent: OpenAgent, proposal: Proposal, seen_version: str, file_version: str) -> Prospect:
    """The revision that a page showed, against the text that it showed. Ticks and edits refer to those."""
    text = write_path.known_text(agent, file_version) if file_version else agent.snapshot.text
    if text is None and file_version == version_of(proposal.base):
        text = proposal.base
    if text is not None:
        if seen_version == proposal.version:
            return Prospect(proposal, text)
        for revision in proposal.revisions.reverse().iterator():
            if version_of(revision.content) == seen_version:
                return Prospect(proposal, text, revision)
    raise Outdated(
        "The text that you saw is no longer in the history, so nothing was done. Look at it again."
    )


def _callers_without(agent: OpenAgent, proposal: Proposal) -> list[Caller]:
    """The proposer's rows, with the proposal taken out of the copies that it is known to have seen.

    Otherwise, if it proposed the same lines again, the merge would take them for old ones and drop them.
    """
    callers = list(agent.memory.callers.filter(session=proposal.session, key=proposal.caller))
    for caller in callers:
        undo = partial(overlaid, proposal.content, proposal.base)
        caller.seen = seen_copies.packed(agent, seen_copies.unpacked(agent, caller.seen).changed_by(undo))
    return callers


@contextmanager
def _no_write_under_way(agent: OpenAgent) -> Iterator[None]:
    """Wait for a running approval or revision, and finish one whose process died."""
    location = agent.snapshot.location
    # Taking the lock would create a deleted agent's folder again.
    with nullcontext() if agent.record.gone else atomic_save.locked(location):
        catch_up.observe(location)
        yield
