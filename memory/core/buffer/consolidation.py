"""Moving an item from the buffer into the memory file."""

from memory.core.buffer.model import Buffer
from memory.core.errors import InvalidInput
from memory.core.markdown.lines import as_bullet
from memory.core.markdown.outline import append_to_section
from memory.core.text import split_lines

DEFAULT_SECTION = "Key Facts"
CONSOLIDATED = "Consolidated from the buffer"


def consolidated_text(text: str, buffer: Buffer, item_id: str, section: str = DEFAULT_SECTION) -> str:
    """`text` with the item as a bullet, unless it was consolidated before or the bullet is there already."""
    item = buffer.get(item_id)
    bullet = as_bullet(item.content)
    if item.consolidated:
        return text
    if item not in buffer.candidates:
        raise InvalidInput(
            f"This item's activation is {float(item.activation):g}, and a candidate needs "
            f"{float(buffer.tuning.consolidation_threshold):g}. Rehearse it first."
        )
    if bullet in map(str.strip, split_lines(text)):
        return text
    return append_to_section(text, section_title(section) or DEFAULT_SECTION, bullet)


def section_title(given: str) -> str:
    """A section's title without the `#` marks that a caller may have put before it."""
    return " ".join(given.split()).lstrip("#").strip()
