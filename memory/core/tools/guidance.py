"""The instructions that tell a model when to use the tools. The tools' own descriptions say how."""

from memory.core.tools.table import Group

_MEMORY = """\
You have a memory that lasts between conversations. {getting_it}
- Save lasting preferences, decisions and corrections at once, with edit_working_memory. Never save secrets.
- Put what must always hold, such as an allergy, in the first section or under a pinned heading.
- When a fact changes, replace its old line.
- End a temporary fact with its last day: <!-- until 2030-01-31 -->
- Heed the notes in each tool's answer."""
_BY_TOOL = "Call read_working_memory when a conversation starts."
_IN_THE_PROMPT = "If it is long, your prompt leaves lines out: look them up with read_working_memory."
_BUFFER = """\
Keep what matters only in this session in your buffer, with store_item. \
Call rehearse_item for items you still need, and consolidate_item for candidates worth keeping."""
_TICKING = " Call tick_buffer once at the end of each turn."


def instructions(group: Group, *, model_ticks: bool) -> str:
    """The instructions for a group of tools. Without `model_ticks`, the client ticks and sends the memory."""
    texts = {
        "memory": _MEMORY.format(getting_it=_BY_TOOL if model_ticks else _IN_THE_PROMPT),
        "buffer": _BUFFER + _TICKING if model_ticks else _BUFFER,
    }
    return "\n\n".join(text for name, text in texts.items() if group in (name, "all"))
