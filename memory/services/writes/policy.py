"""Whether a write goes through, is held as a proposal, or is refused."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from django.db.models import Q

from memory.core.errors import Conflict, InvalidInput
from memory.core.findings import changes, checks
from memory.core.findings.changes import Rulings
from memory.core.findings.kinds import Finding, FindingKind
from memory.core.text import accept, printable
from memory.core.writes import policy as rule
from memory.core.writes.policy import Applied, Writer
from memory.models import Action, MemoryRecord, Policy, Proposal, Source
from memory.services import audit, copied_folders, decisions
from memory.services.access import OpenAgent
from memory.services.call_sql import MemoryRows
from memory.services.history import baseline
from memory.services.history.lines import LineChange
from memory.services.index import assessment
from memory.services.writes import proposals
from memory.services.writes.proposals import Held
from memory.services.writes.request import Clearance, WriteRequest


@dataclass(frozen=True)
class Verdict:
    applied: Applied
    findings: tuple[Finding, ...] = ()  # those that this write introduces
    blame: LineChange | None = None  # set if it was already worked out for the findings
    remarks: tuple[str, ...] = ()  # about the writer's pending proposal
    held: Held | None = None
    replaces: Proposal | None = None  # the writer's pending proposal, if this text supersedes it

    @property
    def text(self) -> str:
        return self.applied.text

    @property
    def risky(self) -> bool:
        return any(finding.risky for finding in self.findings)


def in_force(agent: OpenAgent, *, may_be_linked_to: bool = True) -> Policy:
    """The strictest policy among the agents that share this file through links."""
    copied_folders.settle(agent.record)
    target = agent.snapshot.link_target
    if not (target or may_be_linked_to):
        return Policy(agent.record.policy)
    file = Path(target or printable(str(agent.snapshot.location.memory_path)))
    sharing = Q(link_target=str(file))
    if target:
        sharing |= Q(agent__root=str(file.parent.parent), agent__folder=file.parent.name, name=file.name)
    others = MemoryRecord.objects.filter(sharing, agent__gone=False).values_list("agent__policy", flat=True)
    return Policy(rule.strictest(agent.record.policy, *others))


def judge(agent: OpenAgent, rows: MemoryRows, request: WriteRequest) -> Verdict:
    """Apply the change to the file's text, and decide whether it is saved, held or refused."""
    snapshot = agent.snapshot
    if request.clearance is Clearance.HAPPENED:
        revised = request.change.apply(snapshot, snapshot.text)
        return Verdict(Applied(revised, accept(revised.text)))
    policy = in_force(agent, may_be_linked_to=rows.is_linked_to)
    if policy == Policy.FROZEN and request.clearance is not Clearance.OVERRIDING:
        audit.record(agent.actor.name, Action.REFUSAL, "A write to a frozen memory", agent.memory)
        raise rule.frozen(by_own_policy=agent.record.policy == policy)
    if request.clearance is not Clearance.NONE:
        return Verdict(rule.applied(request.change, snapshot, snapshot.text, keeps_pins=False))

    may_be_held = rule.may_hold(policy, uses_tools=agent.actor.uses_tools)
    rulings = decisions.rulings(agent.memory) if rows.has_rejections else Rulings()
    case = _Case(agent, request, rulings, may_be_held, rows.has_dismissals)
    may_have_one = may_be_held and rows.has_proposals and not request.revises
    if may_have_one and (pending := proposals.pending(agent, request.session)):
        return case.on_top_of(pending, policy)
    verdict = replace(case.weigh(snapshot.text), replaces=request.revises)
    if verdict.text == snapshot.text:
        return verdict
    if request.revises:
        return replace(verdict, held=proposals.revised_whole(snapshot, request.revises, verdict.text))
    is_held = may_be_held and rule.holds(policy, verdict.findings)
    return replace(verdict, held=Held(snapshot.text, verdict.text)) if is_held else verdict


def check_rules(agent: OpenAgent, request: WriteRequest) -> None:
    """Refuse a write to rules unless it is allowed.

    In a checkout, only a person's own edit may change rules. The server's copy of a machine's rules is
    changed only by sync and by a purge.
    """
    if agent.snapshot.rules_file is None:
        return
    source: str | None = agent.actor.source
    if agent.record.machine:
        is_allowed = request.clearance is Clearance.HAPPENED or source == Source.PURGE
    else:
        if request.decision:  # a revert, unless it approves a proposal
            source = request.decision.proposal.source if request.decision.proposal else None
        is_allowed = agent.may_save and source in (Source.BROWSER, Source.COMMAND)
    if not is_allowed:
        raise rule.kept_by_git(agent.snapshot.location)


@dataclass(frozen=True)
class _Case:
    """A write that is subject to the policy."""

    agent: OpenAgent
    request: WriteRequest
    rulings: Rulings
    may_be_held: bool
    any_dismissed: bool

    def weigh(self, with_proposal: str) -> Verdict:
        """Apply the change and find its risks. `with_proposal` is the text with any pending proposal."""
        agent = self.agent
        applied = rule.applied(
            self.request.change, agent.snapshot, with_proposal, keeps_pins=agent.actor.uses_tools
        )
        blame = LineChange(agent.memory, agent.snapshot.text, applied.text)
        return Verdict(applied, self._findings(blame), blame)

    def on_top_of(self, pending: Proposal, policy: Policy) -> Verdict:
        """Judge a write by someone who already has a pending proposal."""
        snapshot = self.agent.snapshot
        current = snapshot.text
        still_pending = (f"Your {pending} is still pending.",)
        verdict = self.weigh(proposals.with_proposal(snapshot, pending, self.request.seen))
        if policy == Policy.GUARDED and verdict.risky:
            # A harmless write is saved without waiting for the proposal.
            with suppress(Conflict, InvalidInput):
                alone = self.weigh(current)
                if not alone.risky and alone.text != current:
                    return replace(alone, remarks=still_pending)
        clashing = proposals.with_open_clashes(snapshot, pending, verdict.text)
        if verdict.text == current or not rule.holds(policy, verdict.findings):
            return replace(verdict, remarks=still_pending) if clashing else replace(verdict, replaces=pending)
        if clashing:
            remark = (
                "Part of your proposal conflicts with a later change. A reviewer will decide between them."
            )
            findings = self._findings(LineChange(self.agent.memory, clashing.base, clashing.content))
            verdict = replace(verdict, findings=findings, remarks=(remark,))
        return replace(verdict, held=clashing or Held(current, verdict.text), replaces=pending)

    def _findings(self, change: LineChange) -> tuple[Finding, ...]:
        agent, before, after = self.agent, change.before, change.after
        memory = agent.memory
        found = checks.brought_by(agent.snapshot, before, after, self.rulings)
        # Many small deletions can add up to a mass deletion. Checking for that takes a query, so it is left
        # to the index unless this write shortens the memory or could be held.
        matters_now = self.may_be_held or after.count("\n") < before.count("\n")
        is_unreviewed = memory.unreviewed or memory.unindexed_from
        if (
            matters_now
            and is_unreviewed
            and all(each.kind is not FindingKind.MASS_DELETION for each in found)
        ):
            accepted = baseline.accepted_cached(memory)
            if net := changes.mass_deletion(accepted, after):
                found += [each for each in net if each not in changes.mass_deletion(accepted, before)]
        writer = Writer.of(uses_tools=agent.actor.uses_tools, may_review=agent.may_review)
        found += rule.risks_of(
            writer, before, after, change.by_a_person, reaches_several_users=memory.reaches_several_users
        )
        return tuple(assessment.undismissed(memory, found, any_dismissed=self.any_dismissed))
