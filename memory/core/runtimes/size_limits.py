"""Helpers for the runtimes that limit a memory by characters, bytes or lines, and not by tokens."""

from collections.abc import Iterable, Sequence

from memory.core import limits
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import Cut, Gauge
from memory.core.text import split_lines, with_lf

_USUAL_TOKENS = {"character": 0.25, "byte": 0.25, "line": 10}  # for a text that is still empty


def measured(
    whole: str, given: str, counter: TokenCounter, gauges: Sequence[Gauge] = (), ignored: Iterable[int] = ()
) -> Cut:
    """A `Cut` in which the model gets `given`. With no limit, it would get `whole`."""
    whole_tokens = counter.count(whole)
    bounds = gauges or [Gauge(len(whole.encode()), limits.FILE_BYTES, "byte")]
    in_tokens = (
        each.limit * whole_tokens // each.used if each.used else int(each.limit * _USUAL_TOKENS[each.unit])
        for each in bounds
    )
    return Cut(
        text=given,
        tokens=whole_tokens if given == whole else counter.count(given),
        limit=min(in_tokens),
        whole_tokens=whole_tokens,
        fitting_budget=0,
        ignored_lines=tuple(ignored),
        gauges=tuple(gauges),
    )


def lost_between(text: str, head: str, tail: str = "") -> tuple[tuple[int, ...], str, str]:
    """The lines that do not arrive whole if only a start and an end of `text` do.

    Also gives what arrives of the first and of the last of those lines.
    """
    lines = split_lines(with_lf(text).rstrip())
    *first_lines, fragment = with_lf(head).split("\n")
    last_fragment, *last_lines = with_lf(tail).split("\n")
    start = len(first_lines)
    end = len(lines) - len(last_lines)
    if start < end and fragment == lines[start] and head:
        start += 1
        fragment = ""
    if start < end and last_fragment == lines[end - 1] and tail:
        end -= 1
        last_fragment = ""
    return tuple(range(start + 1, end + 1)), fragment, last_fragment
