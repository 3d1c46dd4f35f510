"""What a caller has seen of a memory. An agent cannot destroy what it has not."""

from memory.core.markdown.outline import outline
from memory.core.merge.align import align, gaps_between
from memory.core.prompt.cut import HEADING, Cut, is_warning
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


def without_echo(sent: str, current: str) -> str:
    """`sent` without what a cut prompt put around the memory, should the caller have copied that too."""
    if "truncated" not in sent and "…" not in sent:
        return sent
    lines, present = sent.split("\n"), set(split_lines(current))
    unsent = present.difference(lines)

    def is_echo(line: str) -> bool:
        is_fragment = (
            len(line) > 20 and line.endswith("…") and any(each.startswith(line[:-1]) for each in unsent)
        )
        return line not in present and (is_warning(line) or is_fragment)

    kept = [line for line in lines if not is_echo(line)]
    if len(kept) < len(lines) and kept[:1] == [HEADING] and HEADING not in present:
        del kept[0]
    return "\n".join(kept)


def _hidden(lines: list[str], cut: Cut) -> set[int]:
    hidden = {number - 1 for number in cut.dropped_lines}
    first, closers = min(hidden), outline(lines).closers
    if first and closers[first - 1]:
        # The cut closed a fence, so in effect the caller has seen the line that closes it.
        hidden.discard(next((index for index in range(first, len(lines)) if not closers[index]), -1))
    return hidden
