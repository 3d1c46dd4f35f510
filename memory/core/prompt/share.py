"""What our own prompt has of a memory: its lines that have not expired, cut from the top or chosen."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from memory.core.buffer.model import Item
from memory.core.markdown import expiry
from memory.core.prompt import choosing
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import HEADING, Cut, cut
from memory.core.text import join_lines, split_lines

_LEAST_FOUND = 1_000  # tokens that a search may return, however small the share is


def delivered(
    text: str,
    budget: int,
    counter: TokenCounter,
    query: str = "",
    items: Sequence[Item] = (),
    heading: str = HEADING,
) -> Cut:
    def fit(live: str) -> Cut:
        top = cut(live, budget, counter, heading)
        if top.truncated and query.strip():
            return choosing.chosen(live, top, counter, query, items, heading)
        return top

    return _without_expired(text, fit)


def found(text: str, budget: int, counter: TokenCounter, query: str) -> Cut:
    """The facts that match a query, for a tool's answer."""

    def search(live: str) -> Cut:
        top = cut(live, budget, counter)
        return choosing.matching(live, top, counter, query, max(top.limit, _LEAST_FOUND))

    return _without_expired(text, search)


def _without_expired(text: str, fit: Callable[[str], Cut]) -> Cut:
    gone = expiry.left_out(text)
    if not gone:
        return fit(text)
    lines = split_lines(text)
    kept = [index for index in range(len(lines)) if index not in gone]
    made = fit(join_lines(lines[index] for index in kept))

    def in_file(numbers: Iterable[int]) -> tuple[int, ...]:
        return tuple(kept[number - 1] + 1 for number in numbers)

    choice = made.choice
    if choice:
        choice = replace(choice, reasons=tuple((kept[number - 1] + 1, why) for number, why in choice.reasons))
    return replace(
        made,
        dropped_lines=in_file(made.dropped_lines),
        dropped_pins=in_file(made.dropped_pins),
        ignored_lines=tuple(index + 1 for index in sorted(gone)),
        choice=choice,
    )
