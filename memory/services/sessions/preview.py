"""Previews the prompt that a text would give, whether or not the text is saved."""

from dataclasses import dataclass

from memory.core.findings import checks
from memory.core.merge import pins
from memory.core.prompt.assembly import Prompt, SectionCost, section_costs
from memory.core.prompt.cut import Cut, budget_for
from memory.core.prompt.parts import sure_beside_a_user
from memory.core.recall import embedder
from memory.core.recall.cue import Cue
from memory.core.recall.ranking import index_of
from memory.core.runtimes.base import Delivery
from memory.core.runtimes.cut_modes import View
from memory.core.store import read_only_memories
from memory.core.text import split_lines, turn_message
from memory.services.access import OpenAgent
from memory.services.history import written_order
from memory.services.sessions import buffers
from memory.services.sessions.recall_preview import RecallPreview, recall_preview

_MOST_SECTIONS = 40
_MOST_DROPPED_LINES = 200


@dataclass(frozen=True)
class PromptPreview:
    view: View
    delivery: Delivery
    prompt: Prompt
    cut: Cut  # the memory in this view
    system_tokens: int
    total_tokens: int
    undelivered_pins: int
    has_pins: bool
    costs: list[SectionCost]
    dropped: list[tuple[int, str]]  # the first of the dropped lines, with their numbers
    recall: RecallPreview | None  # set if a message recalled lines
    beside_a_user: int | None  # the tokens that the agent's own memory is guaranteed in a user's prompt
    words_only: str  # why recall ranks by words alone, if it does


def preview(
    agent: OpenAgent,
    session: str,
    text: str,
    *,
    limit: int | None = None,
    view: View | None = None,
    query: str = "",
) -> PromptPreview:
    """`text` is the memory's own, or a draft that has been through `accept`. `limit` is one to try."""
    snapshot = agent.snapshot
    view = view or snapshot.view
    budget = None
    if limit:
        snapshot = snapshot.with_limit(limit)
        budget = budget_for(limit) if snapshot.view is View.RUNTIME else None
    items = buffers.load(agent, session).buffer.strongest_first
    cue = Cue(turn_message(query), items, written_order=written_order.of(snapshot, draft=text))
    prompt = snapshot.prompt(text, cue, budget)
    standard = view is View.STANDARD
    cut = prompt.persistent if standard else snapshot.cut(text, budget, view)
    lines = split_lines(text)
    beside_a_user = None
    has_users = agent.memory.reaches_several_users and not agent.record.is_shared
    if standard and has_users and read_only_memories.as_users_get_it(snapshot.location, text).text:
        budget_of_limit = snapshot.budget_of_limit(view, budget)
        beside_a_user = sure_beside_a_user(snapshot.parts(text), budget_of_limit, snapshot.counter)
    words_only = ""
    if cut.choice and not cut.choice.uses_meaning:
        words_only = embedder.why_not_used(len(index_of(text).texts))
    elif standard and cut.truncated and snapshot.runtime.documented:
        words_only = embedder.why_no_model()
    return PromptPreview(
        beside_a_user=beside_a_user,
        view=view,
        delivery=snapshot.delivery_in(view),
        prompt=prompt,
        cut=cut,
        system_tokens=snapshot.counter.count(prompt.system),
        total_tokens=snapshot.counter.count(prompt.text) if standard else cut.tokens,
        undelivered_pins=0 if standard else len(checks.undelivered_pins(snapshot, text, cut)),
        has_pins=bool(pins.pinned_facts(text)),
        costs=section_costs(text, cut, snapshot.counter, _MOST_SECTIONS),
        dropped=[(number, lines[number - 1]) for number in cut.dropped_lines[:_MOST_DROPPED_LINES]],
        recall=recall_preview(prompt, text) if standard else None,
        words_only=words_only,
    )
