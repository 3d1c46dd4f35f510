"""Finds the passage that a model quotes, even if it has changed the quotation marks or the accents."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, islice

import regex
from rapidfuzz import fuzz, process

from memory.core.errors import InvalidInput
from memory.core.markdown.pin_marker import PIN
from memory.core.messages import shorten

_LOOKALIKES = str.maketrans(
    dict.fromkeys("‘’‚‛′", "'") | dict.fromkeys("“”„‟″", '"') | dict.fromkeys("‐‑‒–—―−", "-")
)
_GRAPHEME = regex.compile(r"\X")
_LONGEST_QUOTED = 500
_LINE_START = regex.compile(r"(?r)(?:\A|\n)[ \t]{0,80}")  # matched from its end
_LINE_END = regex.compile(rf"(?<=\n)|[ \t]{{0,80}}(?:{regex.escape(PIN)} *)?(?:\n|\Z)")
# Scripts without spaces do not show where a word ends.
_TWO_LETTERS = regex.compile(
    r"(?V1)[\w--[_\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]{2}"
)


def locate(text: str, passage: str, where: str, *, whole_words: bool) -> tuple[int, int]:
    """The start and the end of the one place in `text` that has `passage`. `where` names `text` in errors.

    With `whole_words`, a place that starts or ends inside a word does not count.
    """
    at = _only_place(text, passage, where, whole_words)
    if at is not None:
        return at, at + len(passage)

    graphemes = _GRAPHEME.findall(text)
    plain = list(map(_plain, graphemes))
    wanted = "".join(map(_plain, _GRAPHEME.findall(passage)))
    at = _only_place("".join(plain), wanted, where, whole_words)
    if at is not None:
        plain_starts = [0, *accumulate(map(len, plain))]
        starts = [0, *accumulate(map(len, graphemes))]
        return starts[bisect_left(plain_starts, at)], starts[bisect_left(plain_starts, at + len(wanted))]
    if (at := text.find(passage)) >= 0:
        end = at + len(passage)
        lines = text[text.rfind("\n", 0, at) + 1 : end] + text[end:].partition("\n")[0]
        raise InvalidInput(
            f"`old` starts or ends inside a word, in “{shorten(lines, _LONGEST_QUOTED)}”. "
            "Nothing was written. If you mean that text, send whole words of it as `old`."
        )
    raise InvalidInput(f"`old` is not in {where}. {_nearest_line_hint(text, passage)}")


def _only_place(text: str, passage: str, where: str, whole_words: bool) -> int | None:
    """Where the passage is, or None. A match of whole lines is preferred. Raises if it is ambiguous."""
    for fits in (_is_whole_lines, _is_whole_words if whole_words else None):
        fitting = (at for at in _places(text, passage) if not fits or fits(text, at, at + len(passage)))
        places = list(islice(fitting, 2))
        if len(places) > 1:
            raise InvalidInput(
                f"`old` is in {where} more than once. "
                "Include more of the text around it, or give its `section`."
            )
        if places:
            return places[0]
    return None


def _places(text: str, passage: str) -> Iterator[int]:
    at = -1
    while (at := text.find(passage, at + 1)) >= 0:
        yield at


def _is_whole_lines(text: str, start: int, end: int) -> bool:
    return bool(_LINE_START.match(text, 0, start) and _LINE_END.match(text, end))


def _is_whole_words(text: str, start: int, end: int) -> bool:
    return not any(at and _TWO_LETTERS.match(text, at - 1) for at in (start, end))


def _plain(grapheme: str) -> str:
    return grapheme if grapheme.isascii() else unicodedata.normalize("NFKC", grapheme.translate(_LOOKALIKES))


def _nearest_line_hint(text: str, passage: str) -> str:
    """A hint for the error: the line most like the passage's first line that is not in the text."""
    wrong = next((line for line in passage.split("\n") if line not in text), passage)
    lines = [line[: _LONGEST_QUOTED * 2] for line in text.split("\n") if line.strip()]
    nearest = process.extractOne(wrong[:_LONGEST_QUOTED], lines, scorer=fuzz.WRatio, score_cutoff=50)
    if nearest is None:
        return "Call read_working_memory, and copy the passage exactly."
    return f"The nearest line is “{shorten(nearest[0], _LONGEST_QUOTED)}”. Copy it exactly."
