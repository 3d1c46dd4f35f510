"""Signing off or approving several entries of the inbox at once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from memory.core.errors import Conflict, Outdated, WunderlandError
from memory.core.findings.kinds import RISKY
from memory.models import (
    Proposal,
    Role,
)
from memory.services.access import Actor
from memory.services.agents import fleet, history, open_agents
from memory.services.history import baseline
from memory.services.review import proposals, signoff
from memory.services.review.entries import is_too_long
from memory.services.review.outcomes import Prospect
from memory.services.review.rule_advice import RuleAdvice

_TOO_LONG = "The change is too long for the inbox. Open it to decide."
_NEAR_A_RULE = "A new line is on the subject of a rule, so decide it by itself."


def sign_off(actor: Actor, seen: Iterable[tuple[int, int]]) -> tuple[int, list[str]]:
    """Sign off each memory at the version that the reviewer saw, given as (memory id, version number).

    Returns how many agents and users were signed off, and a message for each that was not.
    """
    numbers = dict(seen)
    memories = fleet.visible_memories(actor).filter(pk__in=numbers)
    # Checked first, so that a refusal leaves all of them waiting.
    if refused := memories.exclude(agent__in=fleet.visible(actor, Role.REVIEWER)).first():
        open_agents.open_memory(refused, actor).require(Role.REVIEWER)
    entries = defaultdict(list)
    for memory in memories:
        choice = signoff.Choice(open_agents.open_memory(memory, actor), None, numbers[memory.pk])
        entries[memory.agent_id, memory.end_user_id].append(choice)
    advice = RuleAdvice(actor)
    refusals = []
    for choices in entries.values():
        obstacles = (_obstacle(choice, advice) for choice in choices)
        if obstacle := next(filter(None, obstacles), ""):
            refusals.append(f"{choices[0].agent.memory.title} was not signed off. {obstacle}")
            continue
        try:
            signoff.decide(choices)
        except Outdated as error:
            refusals.append(str(error))
    return len(entries) - len(refusals), refusals


def _obstacle(choice: signoff.Choice, advice: RuleAdvice) -> str:
    """Why this change must be decided by itself. Empty if it need not be."""
    memory = choice.agent.memory
    seen = history.numbered(choice.agent, choice.number).text.content
    if choice.number > baseline.number(memory) and is_too_long(memory, baseline.accepted(memory), seen):
        return _TOO_LONG
    return _NEAR_A_RULE if advice.on_waiting(memory, choice.number) else ""


def approve(actor: Actor, seen: Mapping[int, str]) -> tuple[int, list[str]]:
    """Approve routine proposals, each at the version that the reviewer saw.

    Returns how many were approved, and a message for each that was not.
    """
    chosen = Proposal.objects.filter(pk__in=seen, memory__in=fleet.visible_memories(actor))
    advice = RuleAdvice(actor)
    approved = 0
    refusals = []
    for proposal in chosen.select_related("memory__agent").order_by("pk"):
        try:
            if proposal.is_pending and proposal.risk >= RISKY:
                raise Conflict("It has a risky finding, so decide it by itself.")
            prospect = Prospect(proposal)
            if proposal.is_pending and is_too_long(proposal.memory, prospect.in_file, prospect.text):
                raise Conflict(_TOO_LONG)
            if proposal.is_pending and advice.on_proposal(prospect):
                raise Conflict(_NEAR_A_RULE)
            agent = open_agents.open_memory(proposal.memory, actor)
            if proposals.approve(agent, proposal.pk, seen[proposal.pk]) is None:
                raise Conflict("None of it could be applied, so it was rejected.")
            approved += 1
        except WunderlandError as error:
            refusals.append(f"Proposal {proposal.pk} was not approved. {error}")
    return approved, refusals
