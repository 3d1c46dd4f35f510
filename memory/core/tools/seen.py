"""What a caller has seen of a memory. An agent cannot destroy what it has not."""

from memory.core.markdown.outline import outline
from memory.core.merge.align import align, gaps_between
from memory.core.prompt.cut import Cut
from memory.core.text import split_lines


def after_prompt(earlier: str | None, text: str, cut: Cut) -> str:
    """The lines that a prompt showed, together with what the caller had already seen."""
    if not cut.truncated:
        return text
    old, lines = split_lines(earlier or ""), split_lines(text)
    hidden = _hidden(lines, cut)
    found = align(old, lines)
    familiar = {*found.kept.values(), *found.moved.values()}

    base: list[str] = []
    for gone, new in gaps_between(sorted(found.kept.items()), len(old), len(lines)):
        base += [lines[j] for j in new if j not in hidden or j in familiar]
        # Out of its sight, the caller still believes in lines that others have changed or removed.
        if hidden.intersection([*new, min(new.stop, len(lines) - 1)]):
            base += [
                old[i]
                for i in gone
                if i not in found.moved and (i not in found.edited or found.edited[i] in hidden)
            ]
        base += lines[new.stop : new.stop + 1]
    return "".join(f"{line}\n" for line in base)


def _hidden(lines: list[str], cut: Cut) -> set[int]:
    hidden = {number - 1 for number in cut.dropped_lines}
    first, closers = min(hidden), outline(lines).closers
    if first and closers[first - 1]:
        # The cut closed a fence, so in effect the caller has seen the line that closes it.
        hidden.discard(next((index for index in range(first, len(lines)) if not closers[index]), -1))
    return hidden
