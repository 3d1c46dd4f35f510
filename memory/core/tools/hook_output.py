"""Fitting a prompt into the output of a hook."""

from collections.abc import Sequence
from dataclasses import replace

from memory.core.buffer.model import Item
from memory.core.prompt.agent_prompt import AgentPrompt
from memory.core.prompt.assembly import Prompt, active_context
from memory.core.prompt.cut import HEADING, Cut, budget_for, cut
from memory.core.recall.cue import Cue
from memory.core.store.snapshot import Snapshot
from memory.core.text import join_lines, split_lines, utf16_length
from memory.core.tools import delivery

_MARGIN_PERCENT = 95


def served_to_hook(
    snapshot: Snapshot, cue: Cue, budget: int | None, followed_by: str = ""
) -> tuple[AgentPrompt, Prompt]:
    """Like `Snapshot.served`, but short enough for a client to pass on from a hook, with `followed_by`.

    The system prompt is removed first, since the client has its own. Then the budget is lowered, so that pins
    stay and the model is told that lines are left out.
    """
    prompt, parts = snapshot.served(cue, budget)
    if not delivery.hook_may_be_cut(prompt.text + followed_by):
        return prompt, parts
    parts = replace(parts, system="")
    if not snapshot.runtime.documented:
        parts = _cut_further(snapshot, parts, cue.items, followed_by)
    while delivery.hook_may_be_cut(parts.text + followed_by):
        in_use = min(parts.budget, parts.fitting_budget)
        lower = _scaled(in_use, parts.text + followed_by)
        if snapshot.config.limit:  # an explicit limit does not shrink with the budget
            used = parts.section.tokens
            snapshot = snapshot.with_limit(used * lower // in_use)
        parts = replace(snapshot.prompt(snapshot.text, cue, max(lower, 1)), system="")
    return parts.for_agent(prompt.runtime_section), parts


def _cut_further(snapshot: Snapshot, whole: Prompt, items: Sequence[Item], followed_by: str) -> Prompt:
    """Another runtime has no budget to lower, so apply our own limit to the lines that it delivers."""
    limit = max(whole.active.tokens, *(each.tokens for each in whole.memories.values()), 0)
    parts = whole
    while delivery.hook_may_be_cut(parts.text + followed_by):
        limit = _scaled(limit, parts.text + followed_by)
        memories = {
            each.location.memory: _within(limit, each, whole.memories[each.location.memory])
            for each in snapshot.carried
        }
        parts = replace(
            whole,
            memories=memories,
            persistent=memories.get(snapshot.location.memory, whole.persistent),
            active=active_context(items, min(whole.budget, budget_for(limit)), snapshot.counter),
        )
    return parts


def _within(limit: int, snapshot: Snapshot, theirs: Cut) -> Cut:
    if theirs.tokens <= limit:
        return theirs
    lines = split_lines(snapshot.text)
    hidden = {*theirs.dropped_lines, *theirs.ignored_lines}
    numbers = [number for number in range(1, len(lines) + 1) if number not in hidden]
    text = join_lines(lines[number - 1] for number in numbers)
    heading = HEADING if snapshot.location.is_main else f"## {snapshot.location.memory}"
    ours = cut(text, budget_for(limit), snapshot.counter, heading)
    dropped = sorted([*theirs.dropped_lines, *(numbers[place - 1] for place in ours.dropped_lines)])
    pins = sorted([*theirs.dropped_pins, *(numbers[place - 1] for place in ours.dropped_pins)])
    return replace(
        ours, dropped_lines=tuple(dropped), dropped_pins=tuple(pins), ignored_lines=theirs.ignored_lines
    )


def _scaled(amount: int, too_long: str) -> int:
    return amount * delivery.HOOK_UNITS // utf16_length(too_long) * _MARGIN_PERCENT // 100
