"""Checks a model's text, whichever door it came through. Each function returns the text and notes on it.

A slip is repaired only if it has one possible meaning, and a note tells the model. Otherwise the call is
refused with the correction. A line that the memory already has is never a slip, and code is never altered.
"""

from collections.abc import Sequence

from memory.core.buffer.model import Item
from memory.core.prompt.fitting import without_expired_marks
from memory.core.store.snapshot import Snapshot
from memory.core.text import accept
from memory.core.tool_input import placeholders, prompt_echoes, wrappers


def whole_text(content: str, snapshot: Snapshot, items: Sequence[Item]) -> tuple[str, list[str]]:
    """Check `content`, which replaces the whole memory. `items` are those in the caller's buffer."""
    notes: list[str] = []
    text = wrappers.unwrapped(accept(content, "content"), "content", snapshot.text, notes)
    text = prompt_echoes.without_prompt(text, "content", snapshot, items, notes)
    placeholders.refuse_in_whole_text(text, snapshot.text)
    return text, notes


def addition(append: str, snapshot: Snapshot, items: Sequence[Item]) -> tuple[str, list[str]]:
    notes: list[str] = []
    text = wrappers.unwrapped(accept(append, "append"), "append", snapshot.text, notes)
    text = prompt_echoes.without_prompt(text, "append", snapshot, items, notes)
    text = without_expired_marks(text, snapshot.text)
    placeholders.refuse_in_part(text, "append", snapshot.text)
    return text, notes


def replacement(new: str, old: str, snapshot: Snapshot) -> tuple[str, list[str]]:
    """Check `new`, which replaces `old`. It may be part of a line, so a fence or an array in it is kept."""
    notes: list[str] = []
    text = accept(new, "new")
    known = f"{snapshot.text}\n{old}"
    wrappers.refuse_call_markup(text, "new", known)
    text = wrappers.with_real_line_ends(text, "new", known, notes)
    text = prompt_echoes.without_remarks(text, known, notes)
    placeholders.refuse_in_part(text, "new", known, replaced=old)
    return text, notes
