"""The operations that mend findings."""

import re
from collections.abc import Iterable, Sequence

from memory.core.findings.kinds import Finding, FindingKind
from memory.core.markdown import expiry
from memory.core.markdown.blocks import PROSE, LineKind
from memory.core.markdown.layout import Layout
from memory.core.markdown.lines import COMMENT
from memory.core.markdown.outline import Outline, outline
from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.merge.operations import Operation, OperationKind
from memory.core.store.snapshot import Snapshot

_SENTENCE_BREAK = re.compile(r"[.!?;][*_\"”)]*\s+\w|[。！？]\s*\w")


def safe_fixes(snapshot: Snapshot, findings: Sequence[Finding]) -> list[Operation]:
    """The fixes that cannot lose a fact which is still true. `findings` are those of the saved text."""
    text, layout = snapshot.text, snapshot.layout
    shape = outline(layout.outlined(text))
    expired = expiry.expired(text)
    within = [finding for finding in findings if not finding.other_memory]
    # A copy that follows a conflicting line may mean that the fact is true again, so it stays.
    disputed = {
        number
        for finding in within
        if finding.kind is FindingKind.CONFLICT
        for number in (*finding.lines, *finding.other_lines)
    }
    retirements = (
        retiring_expired(text, finding.line, layout)
        for finding in within
        if finding.kind is FindingKind.STALE and finding.line and finding.line - 1 in expired
    )
    # A line whose own last day is still to come stays, even under a line that has expired.
    fixes = [
        each
        for each in retirements
        if all(number - 1 in expired for number in each.lines if expiry.last_day(shape.lines[number - 1]))
    ]
    fixes += [
        dropping_copy(text, finding, layout)
        for finding in within
        if finding.kind is FindingKind.DUPLICATE
        and disputed.isdisjoint([*finding.lines, *finding.other_lines])
        and _is_plain_copy(shape, finding)
    ]
    if snapshot.cut(text).truncated:
        comments = {comment[0] for comment in COMMENT.finditer(DEFAULT_TEMPLATE + snapshot.template)}
        hints = tuple(index + 1 for index in shape.written if shape.lines[index].strip() in comments)
        if hints:
            reason = (
                "These are hints from the template. They state no fact, and the memory is over its limit."
            )
            fixes.append(Operation(OperationKind.RETIRE, hints, reason))
    return fixes


def retiring_expired(text: str, number: int, layout: Layout) -> Operation:
    """What stands under an expired line has expired with it."""
    shape = outline(layout.outlined(text))
    head = shape.whole(number - 1)[0]
    day = expiry.last_day(outline(text).lines[number - 1])
    lines = _written(shape, range(head + 1, shape.end_of(head) + 1))
    return Operation(OperationKind.RETIRE, lines, f"The line expired after {day}.")


def dropping_copy(text: str, finding: Finding, layout: Layout) -> Operation:
    """A repeated heading stays if it has other lines too."""
    shape = outline(layout.outlined(text))
    going = set(_written(shape, finding.lines))
    for number in sorted(going, reverse=True):
        if any(child + 1 not in going for child in shape.children.get(number - 1, ())):
            going.remove(number)
    original = () if finding.other_memory else _written(shape, finding.other_lines)
    return Operation(
        OperationKind.RETIRE, tuple(sorted(going)), "This repeats another line.", relies_on=original
    )


def giving_way(text: str, lines: range, to: range, layout: Layout) -> Operation | None:
    """Retires one of two facts that disagree. None if it has several sentences, as the others may be true."""
    shape = outline(layout.outlined(text))
    going = _written(shape, lines)
    said = " ".join(COMMENT.sub("", shape.contents[number - 1]).strip() for number in going)
    if _SENTENCE_BREAK.search(said):
        return None
    return Operation(
        OperationKind.RETIRE, going, "This conflicts with a line that is kept.", relies_on=_written(shape, to)
    )


def _written(shape: Outline, numbers: Iterable[int]) -> tuple[int, ...]:
    return tuple(number for number in numbers if number - 1 in shape.fact_keys)


def _is_plain_copy(shape: Outline, finding: Finding) -> bool:
    """A duplicate ignores case and punctuation, which matter in a command. A numbered step may recur."""
    copy, original = _written(shape, finding.lines), _written(shape, finding.other_lines)
    if any(shape.marker(number - 1)[:1].isdigit() for number in copy) and len(copy) == 1:
        return False
    is_same = _sentences(shape, copy) == _sentences(shape, original)
    return is_same and not _is_part_of_another_paragraph(shape, finding)


def _is_part_of_another_paragraph(shape: Outline, finding: Finding) -> bool:
    """A paragraph may be about something else than the original's, so a copy in it can be a second fact."""

    def is_running_text(first: int, last: int) -> bool:
        kinds = shape.kinds[first - 1 : last] if first > 0 else []
        return kinds == [LineKind.TEXT] * (last - first + 1)

    first, last = finding.lines[0], finding.lines[-1]
    has_neighbour = is_running_text(first - 1, first) or is_running_text(last, last + 1)
    return has_neighbour and not is_running_text(finding.other_lines[0], first)


def _sentences(shape: Outline, numbers: Iterable[int]) -> list[str]:
    """What the lines say, but for spacing, the case of a first letter, and a full stop after a word."""
    indexes = [index for number in numbers for index in shape.whole(number - 1)]
    sentences = []
    for index in dict.fromkeys(indexes):
        said = shape.wordings[index]
        if shape.kinds[index] in PROSE:
            said = re.sub(r"(?<=\w)\.$", "", " ".join(said.split()))
            said = said[:1].lower() + said[1:]
        sentences.append(said)
    return sentences
