"""Refuses edits that would leave lines without their parent, or leave half of a list item."""

from memory.core.errors import InvalidInput
from memory.core.markdown.blocks import LineKind
from memory.core.markdown.outline import ROOT, Outline, outline
from memory.core.markdown.pin_marker import unpinned
from memory.core.messages import plural, quoted

_LONGEST_QUOTED = 1_000


def refuse_half_an_item(text: str, start: int, end: int) -> None:
    """Refuse to remove only the start of an item, such as "- Likes tea" from "- Likes tea and cake"."""
    shape = outline(text)
    index = text.count("\n", 0, start)
    if "\n" in text[start:end] or not shape.marker(index):
        return
    before = text[text.rfind("\n", 0, start) + 1 : start]
    after = text[end:].partition("\n")[0]
    takes_words = text[start:end].strip() not in ("", shape.marker(index).strip())
    if takes_words and not before.strip() and unpinned(after).strip():
        raise InvalidInput(
            f"`old` is only the start of “{shape.lines[index][:_LONGEST_QUOTED]}”. Nothing was written. "
            "Send the whole line as `old` to remove it, or leave its bullet out of `old` to keep the rest."
        )


def refuse_orphans(text: str, start: int, end: int, edited: str, *, is_removal: bool) -> None:
    """Refuse an edit that removes a parent line, so that its children would stand under another.

    `edited` is `text` with the passage from `start` to `end` replaced. A rewrite may move the children up to
    an ancestor, as happens when a label becomes a sentence.
    """
    old, new = outline(text), outline(edited)
    first = text.count("\n", 0, start + (text[start] == "\n"))
    last = text.count("\n", 0, end - 1)
    shift = len(new.lines) - len(old.lines)
    for parent in range(first, last + 1):
        if parent not in old.children or _says_nothing_of_its_lines(old, parent):
            continue
        for child in old.children[parent]:
            now = child + shift
            if child <= last or now not in new.fact_keys or old.fact_keys[child] == new.fact_keys[now]:
                continue
            adopter = new.parents[now]
            is_lifted = adopter == ROOT or adopter in old.ancestors(parent)
            if adopter < first and (is_removal or not is_lifted):
                raise _orphaned(old, parent, adopter)


def _says_nothing_of_its_lines(shape: Outline, index: int) -> bool:
    is_title = shape.levels.get(index) == 1 and shape.children[ROOT][-1] == index == min(shape.levels)
    has_own_lines = any(child not in shape.levels for child in shape.children[index])
    return shape.kinds[index] is LineKind.OPENER or (is_title and not has_own_lines)


def _orphaned(shape: Outline, parent: int, adopter: int) -> InvalidInput:
    lines = shape.lines[parent : shape.end_of(parent)]
    place = "under nothing" if adopter == ROOT else f"under {quoted(shape.lines[adopter].strip())}"
    block = "\n".join(lines)
    if len(block) > _LONGEST_QUOTED:
        block = f"the {plural(len(lines), 'line')} from {quoted(lines[0])} to {quoted(lines[-1])}"
    else:
        block = f"“{block}”"
    return InvalidInput(
        f"The lines under {quoted(lines[0].strip())} would be left {place}. Nothing was written. Send as "
        f"`old` {block}. In `new`, put the lines that should stay, or nothing to remove them all."
    )
