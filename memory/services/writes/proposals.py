"""How a writer's next write builds on their pending proposal, and becomes its next revision."""

from dataclasses import dataclass

from django.db import transaction

from memory.core.findings.kinds import Finding, risk_of
from memory.core.markdown.layout import SEPARATOR
from memory.core.merge.clashes import Clash, Merge
from memory.core.merge.diff import diff
from memory.core.merge.three_way import merge, overlaid
from memory.core.store.snapshot import Snapshot
from memory.core.text import join_lines, split_lines
from memory.models import Action, Proposal, ProposalStatus
from memory.services import audit, decisions, receipts, webhook
from memory.services.access import OpenAgent
from memory.services.history import texts
from memory.services.index import assessment
from memory.services.writes.request import WriteRequest


@dataclass(frozen=True)
class Held:
    """The texts of a proposal's next revision."""

    base: str
    content: str


def pending(agent: OpenAgent, session: str = "") -> Proposal | None:
    own = agent.memory.proposals.filter(caller=agent.actor.caller_key, session=session)
    return own.filter(status=ProposalStatus.PENDING).order_by("pk").last()


def with_proposal(snapshot: Snapshot, proposal: Proposal, seen: str | None) -> str:
    """The file's text with a pending proposal applied. Where the two clash, the file wins.

    A line that the proposal removes is left in if the caller has since been shown it again, because the
    caller's new text then decides about it.
    """
    shown = set(split_lines(seen or ""))
    rows = diff(proposal.base, proposal.content, snapshot.layout).rows
    base = [row.text for row in rows if row.old_number and not (row.is_removal and row.text in shown)]
    return overlaid(join_lines(base), snapshot.text, proposal.content, snapshot.layout)


def with_open_clashes(snapshot: Snapshot, proposal: Proposal, text: str) -> Held | None:
    """`text` as a revision that keeps the proposal's unresolved clashes with the file, or None.

    A clash is resolved only if `text` changes the file's side of it.
    """
    layout = snapshot.layout
    result = merge(proposal.base, proposal.content, snapshot.text, layout)
    kept = set(split_lines(text))
    still_open = {clash for clash in result.clashes if kept.issuperset(set(clash.theirs) - {"", SEPARATOR})}
    if not still_open:
        return None
    files_side = result.text_with(lambda clash: clash.theirs)
    as_proposed = result.text_with(lambda clash: clash.mine if clash in still_open else clash.theirs)
    return Held(_base_for(still_open, result, snapshot), overlaid(files_side, as_proposed, text, layout))


def revised_whole(snapshot: Snapshot, proposal: Proposal, text: str) -> Held:
    """`text` as a revision from the proposal's page, which shows the proposal's side of each clash.

    A clash is resolved only if `text` changes that side, or includes the file's side.
    """
    result = merge(proposal.base, proposal.content, snapshot.text, snapshot.layout)
    lines = {"", SEPARATOR, *split_lines(text)}
    still_open = set()
    for clash in result.clashes:
        only_in_file = set(clash.theirs).difference(clash.mine, ["", SEPARATOR])
        if lines.issuperset(clash.mine) and not (only_in_file and lines >= only_in_file):
            still_open.add(clash)
    return Held(_base_for(still_open, result, snapshot) if still_open else snapshot.text, text)


def _base_for(still_open: set[Clash], result: Merge, snapshot: Snapshot) -> str:
    """A merge base in which these clashes come up again: the file's text without its side of them."""
    files_side = result.text_with(lambda clash: clash.theirs)
    as_it_was = result.text_with(lambda clash: clash.base if clash in still_open else clash.theirs)
    return overlaid(files_side, as_it_was, snapshot.text, snapshot.layout)


def hold(
    agent: OpenAgent, request: WriteRequest, held: Held, findings: list[Finding], proposal: Proposal | None
) -> Proposal:
    """Open a proposal, or revise the writer's pending one."""
    actor = agent.actor
    if proposal and Held(proposal.base, proposal.content) == held:
        receipts.issue(agent.memory, request.attempt)
        return proposal
    same_base = proposal.base_text if proposal and proposal.base == held.base else None
    base = same_base or texts.unsaved(agent.memory, held.base)
    content = texts.unsaved(agent.memory, held.content, base)
    save_content = texts.replacing(proposal.content_text, content) if proposal else content.save
    with transaction.atomic():
        if not same_base:
            base.save()
        save_content()
        if proposal:
            detail = f"Revised {proposal}"
            proposal.revisions.create(
                base_text=proposal.base_text, content_text=proposal.content_text, note=proposal.note
            )
        else:
            detail = "A write was held for review"
            proposal = Proposal(
                memory=agent.memory,
                author=actor.name,
                source=actor.source,
                user=actor.user,
                caller=actor.caller_key,
                session=request.session,
            )
        proposal.base_text = base
        proposal.content_text = content
        proposal.note = request.note or proposal.note
        proposal.stored_findings = assessment.stored(findings)
        proposal.risk = risk_of(findings)
        proposal.save()
        receipts.issue(agent.memory, request.attempt)
        audit.record(actor.name, Action.PROPOSE, detail, agent.memory)
        webhook.announce(agent.memory, "held", actor.name, findings)
    return proposal


@transaction.atomic
def withdraw(agent: OpenAgent, proposal: Proposal, why: str = "") -> bool:
    """Withdraw a proposal on behalf of its author. Returns False if it is no longer pending."""
    name = agent.actor.name
    withdrawn = decisions.close(proposal, ProposalStatus.SUPERSEDED, by=name, reply=why, told=True)
    if withdrawn:
        audit.record(name, Action.PROPOSE, f"Withdrew {proposal}", agent.memory)
    return withdrawn
