"""Finding the passage that a model quotes, although it has changed the quotation marks or the accents."""

import unicodedata
from bisect import bisect_left
from itertools import accumulate

import regex
from rapidfuzz import fuzz, process

from memory.core.errors import InvalidInput
from memory.core.messages import shorten

_LOOKALIKES = str.maketrans(
    dict.fromkeys("‘’‚‛′", "'") | dict.fromkeys("“”„‟″", '"') | dict.fromkeys("‐‑‒–—―−", "-")
)
_GRAPHEME = regex.compile(r"\X")
_LONGEST_QUOTED = 500


def locate(text: str, passage: str, where: str) -> tuple[int, int]:
    """The start and the end of the one place in `text` that has `passage`. `where` names `text` in errors."""
    at = _only_place(text, passage, where)
    if at is not None:
        return at, at + len(passage)

    graphemes = _GRAPHEME.findall(text)
    plain = list(map(_plain, graphemes))
    wanted = "".join(map(_plain, _GRAPHEME.findall(passage)))
    at = _only_place("".join(plain), wanted, where)
    if at is not None:
        plain_starts = [0, *accumulate(map(len, plain))]
        starts = [0, *accumulate(map(len, graphemes))]
        return starts[bisect_left(plain_starts, at)], starts[bisect_left(plain_starts, at + len(wanted))]
    raise InvalidInput(f"`old` is not in {where}. {_nearest(text, passage)}")


def _only_place(text: str, passage: str, where: str) -> int | None:
    at = text.find(passage)
    if at >= 0 and text.find(passage, at + 1) >= 0:
        raise InvalidInput(
            f"`old` is in {where} more than once. Include more of the text around it, or give its `section`."
        )
    return at if at >= 0 else None


def _plain(grapheme: str) -> str:
    return grapheme if grapheme.isascii() else unicodedata.normalize("NFKC", grapheme.translate(_LOOKALIKES))


def _nearest(text: str, passage: str) -> str:
    """Of a passage of several lines, the first that is not in the text is the one to correct."""
    wrong = next((line for line in passage.split("\n") if line not in text), passage)
    lines = [line[: _LONGEST_QUOTED * 2] for line in text.split("\n") if line.strip()]
    nearest = process.extractOne(wrong[:_LONGEST_QUOTED], lines, scorer=fuzz.WRatio, score_cutoff=50)
    if nearest is None:
        return "Call read_working_memory, and copy the passage exactly."
    return f"The nearest line is “{shorten(nearest[0], _LONGEST_QUOTED)}”. Copy it exactly."
