"""Works out how much of a text reaches a model, given the memory's limit and the client's own limits."""

import json
from itertools import pairwise

from memory.core.markdown.outline import outline
from memory.core.merge.align import common, gaps_between
from memory.core.merge.line_match import match
from memory.core.prompt import excerpt
from memory.core.prompt.cut import Cut
from memory.core.text import join_lines, split_lines, utf16_length

# Codex 0.177 cuts the middle out of a tool's result of over about 48 KB. This leaves a margin.
ANSWER_BYTES = 40_000
# Claude Code 2.1 replaces a hook's output of over 10,000 characters with a short preview.
HOOK_UNITS = 10_000

_LONGEST_ESCAPE = 6  # bytes, as in \u001f


def answer_may_be_cut(content: str) -> bool:
    if len(content) * _LONGEST_ESCAPE <= ANSWER_BYTES:
        return False
    return len(json.dumps(content, ensure_ascii=False).encode()) > ANSWER_BYTES


def hook_may_be_cut(output: str) -> bool:
    return utf16_length(output) > HOOK_UNITS


def shown_by(cut: Cut, text: str) -> str:
    if not cut.truncated and not cut.ignored_lines:
        return text
    if cut.split or cut.choice:  # our own prompts add blank lines where lines would run together
        shape = outline(text)
        left_out = {*cut.dropped_lines, *cut.ignored_lines}
        shown = [index for index in range(len(shape.lines)) if index + 1 not in left_out]
        return excerpt.text_of(excerpt.rows_of(shape, shown))
    hidden = _hidden(cut, text)
    return join_lines(line for index, line in enumerate(split_lines(text)) if index not in hidden)


def together_with(earlier: str, cut: Cut, text: str) -> str:
    """The text as a model knows it, if it has seen `earlier` and now sees what `cut` shows of `text`."""
    old, new = split_lines(earlier), split_lines(text)
    had, has = set(old), set(new)
    hidden = _hidden(cut, text)
    if had <= has:  # nothing that the model has seen is gone, so no diff is needed
        return join_lines([line for index, line in enumerate(new) if index not in hidden or line in had])
    lines: list[str] = []
    for gone, added in gaps_between(common(old, new), len(old), len(new)):
        lines += [new[j] for j in added if j not in hidden or new[j] in had]
        if not hidden.isdisjoint([*added, min(added.stop, len(new) - 1)]):
            lines += [old[i] for i in gone if old[i] not in has]  # the model cannot see these are gone
        lines += new[added.stop : added.stop + 1]
    return join_lines(lines)


def proven_by(sent: str, given: str) -> str:
    """The lines of `given` that the model must have received: `sent` has them, or both their neighbours."""
    shape = outline(given)
    matching = match(shape, outline(sent))
    returned = set(shape.written).difference(matching.lost)
    lines: list[str] = []
    for at, index in enumerate(shape.written):
        neighbours = shape.written[max(0, at - 1) : at] + shape.written[at + 1 : at + 2]
        # At either end of the text, a client's cut may have taken just that line.
        enclosed = (len(neighbours) == 2 or index in matching.pairs) and returned.issuperset(neighbours)
        if index in returned or enclosed:
            gap_start = shape.written[at - 1] + 1 if at else 0
            lines += shape.lines[gap_start : index + 1]
    return join_lines(lines)


def standing_keys(cut: Cut) -> tuple[str, str]:
    """The keys of the standing lines, and of those that the recalled part repeats, each joined by spaces."""
    if not cut.split or not cut.stable:
        return "", ""
    standing, recalled = (
        set(outline(part.partition("\n")[2]).fact_keys.values()) for part in (cut.stable, cut.recalled)
    )
    return " ".join(sorted(standing)), " ".join(sorted(standing & recalled))


def parts_returned_in(sent: str, given: str, standing: str, repeated: str) -> str:
    """`given` without its standing or its recalled part, if `sent` has only lines of the other.

    A model gets the two in different messages, and may take either for its whole memory.
    """
    shape, answer = outline(given), outline(sent)
    returned = {key: index for index, key in answer.fact_keys.items()}
    only_standing = set(standing.split()).difference(repeated.split())
    only_recalled = set(shape.fact_keys.values()).difference(standing.split())
    left_out: set[str] = set()
    if not returned.keys().isdisjoint(shape.fact_keys.values()):
        left_out = left_out.union(
            *(part for part in (only_standing, only_recalled) if part.isdisjoint(returned))
        )
    shown = {index for index, key in shape.fact_keys.items() if key not in left_out}
    # The parts omit some of the memory's blank lines, so a blank line that is not sent back was not removed.
    for above, index in pairwise([-1, *shape.written]):
        place = returned.get(shape.fact_keys[index])
        has_no_gap = place is not None and (place == 0 or answer.lines[place - 1].strip())
        if index in shown and not has_no_gap:
            shown.update(range(above + 1, index))
    return excerpt.text_of(excerpt.rows_of(shape, shown))


def _hidden(cut: Cut, text: str) -> set[int]:
    hidden = {number - 1 for number in (*cut.dropped_lines, *cut.ignored_lines)}
    first = min(hidden)
    closers = outline(text).closers
    if first and closers[first - 1]:
        # The prompt closed an open fence, so in effect the model has seen the line that closes it.
        hidden.discard(next((index for index in range(first, len(closers)) if not closers[index]), -1))
    return hidden
