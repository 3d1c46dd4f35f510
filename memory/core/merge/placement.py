"""Where added lines go when both sides of a merge add some, so that each stays under its own parent."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from memory.core.markdown.lines import has_words
from memory.core.markdown.outline import outline

_TEXT_RANK = 7  # below the six levels of heading


@dataclass(frozen=True)
class MergedLine:
    text: str
    writer: str | None = None  # the one side that added or edited it
    origin: int | None = None  # its index in the base, if it moved here


_Key = tuple[int, str, int]  # a block's rank, its heading, and which block of that heading it is


def combine(first: list[MergedLine], second: list[MergedLine]) -> list[MergedLine]:
    """Both sides' additions at one place. What continues the text above comes before what starts anew."""
    if not first or not second:
        return first or second
    if all(a.text == b.text and a.origin == b.origin for a, b in zip(first, second, strict=False)):
        shared = min(len(first), len(second))
        return [*(replace(line, writer=None) for line in first[:shared]), *first[shared:], *second[shared:]]
    blocks = _blocks(first)
    for key, lines in _blocks(second).items():
        blocks[key] = _join(blocks[key], lines, key[1]) if key in blocks else lines
    return [line for key in sorted(blocks, key=lambda key: -key[0]) for line in blocks[key]]


def repeats(lines: Sequence[MergedLine]) -> set[int]:
    """The second copy of each line that both sides added under one parent."""
    texts = [line.text for line in lines]
    shape = outline(texts)
    unmatched: Counter[tuple[object, str]] = Counter()
    writers = {line.writer for line in lines if line.writer}
    parents: list[int] = []
    found = set()
    for index, line in enumerate(lines):
        if not has_words(line.text) or shape.in_code(index):
            continue
        while parents and not _is_under(texts, parents[-1], index):
            parents.pop()
        place = (shape.section_at(index).start, parents[-1] if parents else None, line.text)
        parents.append(index)
        if line.writer and not (index + 1 < len(lines) and _is_under(texts, index, index + 1)):
            other = next(iter(writers - {line.writer}), "")
            if unmatched[place, other]:
                unmatched[place, other] -= 1
                found.add(index)
            else:
                unmatched[place, line.writer] += 1
    return found


def _is_under(texts: list[str], parent: int, child: int) -> bool:
    """Whether one line is an item inside another, or a row of the table that the other heads."""
    if texts[parent].startswith("|") and not (parent and texts[parent - 1].startswith("|")):
        return texts[child].startswith("|") and texts[child - 1].startswith("|")
    return _indent(texts[child]) > _indent(texts[parent])


def _blocks(lines: list[MergedLine]) -> dict[_Key, list[MergedLine]]:
    """Split wherever a line cannot belong to the block before it. Blanks go with what follows them."""
    texts = [line.text for line in lines]
    shape = outline(texts)
    levels = {section.start: section.level for section in shape.sections if section.level}
    starts: dict[_Key, int] = {}
    counts: Counter[str] = Counter()
    rank, end = None, 0
    for index, text in enumerate(texts):
        if not text.strip():
            continue
        own = levels.get(index, _TEXT_RANK + _indent(text))
        in_fence = index and shape.closers[index - 1]
        if rank is None or (not in_fence and (own < rank or own == rank < _TEXT_RANK)):
            rank, heading = own, text if index in levels else ""
            counts[heading] += bool(heading)
            starts[rank, heading, counts[heading]] = end
        end = index + 1
    starts = starts or {(_TEXT_RANK, "", 0): 0}
    ends = [*list(starts.values())[1:], None]
    return {key: lines[start:stop] for (key, start), stop in zip(starts.items(), ends, strict=True)}


def _join(first: list[MergedLine], second: list[MergedLine], heading: str) -> list[MergedLine]:
    if not heading:
        return first + second
    at, other_at = ([line.text for line in side].index(heading) + 1 for side in (first, second))
    if second[other_at - 1].origin is not None:
        return first + second  # a moved heading takes its place, since lines may be following it
    body = first[at:]
    if body and second[other_at:] and not body[-1].text.strip() and not second[-1].text.strip():
        body = body[:-1]
    return [*first[:at], *combine(body, second[other_at:])]


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip()) if text.strip() else 0
