"""Extracts a line with its parents: the smallest text in which it is still the same fact."""

from collections.abc import Collection
from itertools import groupby

from memory.core.markdown.layout import ENTRIES, SEPARATOR, Layout
from memory.core.markdown.outline import Outline, outline
from memory.core.text import join_lines

_MOST_LINES = 50


def excerpts(text: str, keys: Collection[str], layout: Layout) -> dict[str, str] | None:
    """An excerpt for each of these fact keys that `text` has. None if any fact cannot be excerpted."""
    shape = outline(text)
    entries = _entries(shape) if layout is ENTRIES else {}
    found = {}
    for key, index in {key: index for index, key in shape.fact_keys.items() if key in keys}.items():
        path = [index, *shape.ancestors(index)]
        if layout is ENTRIES:  # an entry is always restored whole
            parts = sorted({entries[each] for each in path if each in entries}, key=lambda part: part.start)
            if sum(map(len, parts)) > _MOST_LINES:
                return None
            lines = (line for part in parts for line in (SEPARATOR, *shape.lines[part.start : part.stop]))
            found[key] = layout.tidied(join_lines(lines))
        else:
            kept = {line for each in path for line in shape.whole(each)}
            found[key] = join_lines(shape.lines[each] for each in sorted(kept))
        if key not in Outline(found[key]).fact_keys.values():
            return None
    return found


def _entries(shape: Outline) -> dict[int, range]:
    """For each line, the lines of its entry."""
    entries: dict[int, range] = {}
    for separates, run in groupby(
        range(len(shape.lines)), lambda each: shape.lines[each].strip() == SEPARATOR
    ):
        indexes = list(run)
        if not separates:
            entries |= dict.fromkeys(indexes, range(indexes[0], indexes[-1] + 1))
    return entries
