"""Fits a memory into our own prompt. Expired lines go, and the rest is taken from the top or recalled."""

from collections.abc import Callable, Iterable, Set
from dataclasses import replace

from memory.core.caches import by_text
from memory.core.markdown import expiry
from memory.core.markdown.blocks import PROSE, LineKind
from memory.core.markdown.outline import Outline, outline
from memory.core.prompt import excerpt, selection
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import HEADING, Cut, cut, uncut
from memory.core.recall.cue import NO_CUE, Cue
from memory.core.text import join_lines

_EXPIRED = "[expired]"
_LEAST_FOUND = 1_000  # tokens that a search may return, however small the limit is


def delivered(
    text: str, budget: int, counter: TokenCounter, cue: Cue = NO_CUE, heading: str = HEADING
) -> Cut:
    def fit(live: str) -> Cut:
        whole = uncut(live, budget, counter, heading)
        must_choose = whole.tokens > whole.limit and cue.message.strip()
        chosen = selection.chosen(live, whole, counter, cue, heading) if must_choose else None
        return chosen or cut(live, budget, counter, heading)

    return _without_expired(text, fit)


def found(text: str, budget: int, counter: TokenCounter, cue: Cue) -> Cut:
    """The facts that match a query, for a tool's answer."""

    def search(live: str) -> Cut:
        whole = uncut(live, budget, counter, HEADING)
        return selection.matching(live, whole, counter, cue, max(whole.limit, _LEAST_FOUND))

    return _without_expired(text, search)


def without_expired_marks(text: str, memory: str) -> str:
    """`text` without the marks that a prompt of `memory` has in the place of expired lines.

    They stay if they are all that keeps a line from falling under another parent.
    """
    if _EXPIRED not in text or not expiry.expired(memory):
        return text
    shape = outline(text)
    own = set(outline(memory).lines)
    marks = {
        index
        for index in shape.written
        if shape.contents[index].removeprefix("> ") == _EXPIRED
        and shape.lines[index] not in own
        and not shape.in_code(index)
    }
    if not marks:
        return text
    blank = {-1, *(index for index, kind in enumerate(shape.kinds) if kind is LineKind.BLANK)}
    gone = marks | {index + 1 for index in marks if {index - 1, index + 1} <= blank}
    cleaned = join_lines([line for index, line in enumerate(shape.lines) if index not in gone])
    facts = [key for index, key in shape.fact_keys.items() if index not in marks]
    return cleaned if list(outline(cleaned).fact_keys.values()) == facts else text


def _without_expired(text: str, fit: Callable[[str], Cut]) -> Cut:
    gone = expiry.left_out(text)
    if not gone:
        return fit(text)
    rows = _live_rows(outline(text), frozenset(gone))
    made = fit(excerpt.text_of(rows))
    numbers = {place: index + 1 for place, (index, _) in enumerate(rows, 1) if index is not None}

    def in_file(places: Iterable[int]) -> tuple[int, ...]:
        return tuple(numbers[place] for place in places if place in numbers)

    def noted_in_file(notes: Iterable[tuple[int, str]]) -> tuple[tuple[int, str], ...]:
        return tuple((numbers[place], note) for place, note in notes if place in numbers)

    choice = made.choice
    if choice:
        choice = replace(
            choice,
            reasons=noted_in_file(choice.reasons),
            matches=noted_in_file(choice.matches),
            excerpts=noted_in_file(choice.excerpts),
        )
    split = made.split
    if split:
        split = replace(
            split, standing_lines=in_file(split.standing_lines), left_over=in_file(split.left_over)
        )
    return replace(
        made,
        dropped_lines=in_file(made.dropped_lines),
        dropped_pins=in_file(made.dropped_pins),
        ignored_lines=tuple(index + 1 for index in sorted(gone)),
        choice=choice,
        split=split,
    )


@by_text
def _live_rows(shape: Outline, gone: Set[int]) -> list[excerpt.Row]:
    """The lines that have not expired. A mark replaces one that keeps a list apart from a label above it."""
    rows = _rows_with_marks(shape, gone, set())
    if wrong := excerpt.misplaced(shape, rows):
        between = {index for parent, line in wrong.items() for index in range(parent or 0, line)}
        rows = _rows_with_marks(shape, gone, {index for index in between if shape.parents[index] not in gone})
        if excerpt.misplaced(shape, rows):
            return _rows_with_marks(shape, gone, gone)
    return rows


def _rows_with_marks(shape: Outline, gone: Set[int], marked: Set[int]) -> list[excerpt.Row]:
    rows: list[excerpt.Row] = []
    for index, line in enumerate(shape.lines):
        kind = shape.kinds[index]
        if index not in gone:
            if index - 1 in gone and rows and rows[-1][1].strip() and _needs_a_gap(shape, index):
                rows.append((None, ""))
            rows.append((index, line))
        elif index in marked and kind in PROSE:
            # The lines right below a quote belong to it, and would read differently below plain text.
            quote = "> " if shape.contents[index].startswith(">") else ""
            rows.append((None, f"{' ' * shape.indents[index]}{shape.marker(index)}{quote}{_EXPIRED}"))
        elif index in marked and kind in (LineKind.HEADING, LineKind.TABLE):
            rows += [(None, ""), (None, _EXPIRED), (None, "")]
        elif index in marked and kind is LineKind.BLANK:
            rows.append((None, ""))
    return rows


def _needs_a_gap(shape: Outline, index: int) -> bool:
    """Whether a line starts a table or an underlined heading, which would continue text right above it."""
    starts_a_block = shape.kinds[index] in (LineKind.HEADING, LineKind.TABLE)
    return starts_a_block and shape.kinds[index + 1 : index + 2] == [LineKind.UNDERLINE]
