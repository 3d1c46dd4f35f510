"""Finds lines that are repeated under one parent. Under another, the same words are a different fact."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from memory.core.findings.kinds import Finding, FindingKind
from memory.core.markdown.blocks import PROSE
from memory.core.markdown.outline import Outline
from memory.core.messages import plural
from memory.core.prompt.counter import TokenCounter


def section_paths(shape: Outline) -> dict[int, tuple[str, ...]]:
    """For each heading, its titles. A heading that stands twice under the same path is one section."""
    return {
        heading: tuple(shape.wordings[each] for each in (heading, *shape.ancestors(heading)))
        for heading in shape.levels
    }


def in_outline(shape: Outline, gists: Sequence[str], counter: TokenCounter) -> Iterator[Finding]:
    """One finding for each repeated block. `gists` has one for each line, which is empty if it is no fact."""
    facts = [said if kind in PROSE else "" for said, kind in zip(gists, shape.kinds, strict=False)]
    if len(set(facts) - {""}) == len(facts) - facts.count(""):
        return
    for index in shape.written:
        if index not in shape.children and shape.is_label(index):  # it says nothing without the text below it
            facts[index] = ""
    for copy, original in _repeated_blocks(shape, facts):
        if first_fact := next((facts[index] for index in copy if facts[index]), None):
            cost = plural(counter.count("".join(f"{shape.lines[index]}\n" for index in copy)), "token")
            message = f"This repeats line {original.start + 1}, and costs {cost}."
            if len(copy) > 1:
                repeated = f"lines {original.start + 1} to {original.stop}"
                message = f"Lines {copy.start + 1} to {copy.stop} repeat {repeated}, and cost {cost}."
            finding = Finding.about(
                FindingKind.DUPLICATE, copy.start + 1, first_fact, message, original.start + 1
            )
            yield replace(finding, length=len(copy), other_length=len(original))


def _repeated_blocks(shape: Outline, facts: list[str]) -> list[tuple[range, range]]:
    """Each copy with its original. A line is a copy only together with everything under it."""
    numbers: dict[object, int] = {}
    content: dict[int, int] = {}  # the same number for lines that say the same, with all that is under them
    for index in reversed(shape.written):
        below = tuple(content[child] for child in shape.children.get(index, ()))
        content[index] = numbers.setdefault((facts[index] or shape.wordings[index], below), len(numbers))

    paths = section_paths(shape)
    following = dict(zip(shape.written, shape.written[1:], strict=False))
    seen: dict[object, int] = {}
    blocks: list[tuple[range, range]] = []
    for index in shape.written:
        if index in shape.heads or (blocks and index in blocks[-1][0]):
            continue
        parent = shape.parents[index]
        first = seen.setdefault((paths.get(parent, parent), content[index]), index)
        if first == index:
            continue
        copy, original = range(index, shape.end_of(index)), range(first, shape.end_of(first))
        last_copy, last_original = blocks[-1] if blocks else (range(0), range(0))
        goes_on = (
            following.get(last_copy.stop - 1) == index and following.get(last_original.stop - 1) == first
        )
        if goes_on:
            blocks[-1] = range(last_copy.start, copy.stop), range(last_original.start, original.stop)
        elif facts[index] or index in shape.levels:  # repeats in code and tables are intended
            blocks.append((copy, original))
    return blocks
