"""Moving an item from the buffer into the memory file."""

from memory.core.buffer.model import Buffer
from memory.core.errors import InvalidInput
from memory.core.markdown.lines import as_bullet
from memory.core.markdown.pin_marker import unpinned
from memory.core.markdown.sections import append_to_section
from memory.core.text import split_lines

DEFAULT_SECTION = "Key Facts"
CONSOLIDATED = "Consolidated from the buffer"


def consolidated_text(text: str, buffer: Buffer, item_id: str, section: str = DEFAULT_SECTION) -> str:
    """`text` with the item as a bullet, unless it was consolidated before or the bullet is there already."""
    item = buffer.get(item_id)
    if item.consolidated:
        return text
    if item not in buffer.candidates:
        raise InvalidInput(
            f"This item's activation is {float(item.activation):g}, and it needs "
            f"{float(buffer.tuning.consolidation_threshold):g} to be consolidated. Rehearse it first."
        )
    if item.id in ids_in_memory(text, buffer):
        return text
    return append_to_section(text, section_title(section) or DEFAULT_SECTION, as_bullet(item.content))


def ids_in_memory(text: str, buffer: Buffer) -> set[str]:
    """The items whose bullets `text` has. `consolidated` says only that one was written at some time."""
    if not buffer.items:
        return set()
    lines = {unpinned(line).strip() for line in split_lines(text)}
    return {item.id for item in buffer.items if unpinned(as_bullet(item.content)) in lines}


def section_title(given: str) -> str:
    """A section's title without the `#` marks that a caller may have put before it."""
    return " ".join(given.split()).lstrip("#").strip()
