"""Fitting a prompt into the output of a hook."""

from collections.abc import Sequence
from dataclasses import replace

from memory.core.buffer.model import Item
from memory.core.prompt.assembly import AgentPrompt, Prompt
from memory.core.store.snapshot import Snapshot
from memory.core.text import utf16_length
from memory.core.tools import delivery

_MARGIN_PERCENT = 95


def served_to_hook(
    snapshot: Snapshot, items: Sequence[Item], budget: int | None, query: str
) -> tuple[AgentPrompt, Prompt]:
    """As `Snapshot.served`, but within what a client passes on of a hook's output.

    The system prompt goes first, since the client has its own. Then the budget is lowered, so that pins
    stay and the model is told of the cut. A runtime with no budget is left as it is.
    """
    prompt, parts = snapshot.served(items, budget, query)
    if not delivery.hook_may_be_cut(prompt.text):
        return prompt, parts
    parts = replace(parts, system="")
    while snapshot.runtime.documented and delivery.hook_may_be_cut(parts.text):
        in_use = min(parts.budget, parts.fitting_budget)
        lower = in_use * delivery.HOOK_UNITS // utf16_length(parts.text) * _MARGIN_PERCENT // 100
        if snapshot.config.share:  # it does not follow the budget
            used = parts.section.tokens
            snapshot = snapshot.with_share(used * lower // in_use)
        parts = replace(snapshot.prompt(snapshot.text, items, max(lower, 1), query), system="")
    return AgentPrompt.of(parts, prompt.runtime_section), parts
