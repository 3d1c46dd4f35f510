"""Recognising purged text without keeping it.

A fingerprint carries its key, as a password's hash carries its salt. So it matches in any copy of the
database, whatever the secret key.
"""

import secrets
from collections.abc import Iterable
from itertools import accumulate, groupby, pairwise
from operator import itemgetter

import regex

from memory.core import caches
from memory.core.errors import InvalidInput
from memory.core.text import PURGED, folded
from memory.core.writes import fingerprints
from memory.core.writes.fingerprints import Purges, grouped, keyed, spans
from memory.models import Purge

# The states of `Purge` rows for which this process has already cleared its caches.
_cleared_for: set[tuple[int, int, bool]] = set()


def fingerprint_of(phrase: str) -> str:
    """The fingerprint of a phrase. A phrase that was purged before gets the same one again.

    Phrases of the same length share a key, since each key costs another pass over every text that is checked.
    """
    lowered = folded(phrase)
    purges = _purges()
    keys = [key for length, key in purges if length == len(lowered)] or [secrets.token_bytes(32)]
    matching = (key for key in keys if keyed(lowered, key) in purges.get((len(lowered), key), ()))
    key = next(matching, keys[0])
    return f"{key.hex()}:{keyed(lowered, key)}"


def phrases_in(texts: Iterable[str], prints: Iterable[tuple[int, str]]) -> set[str]:
    """The purged phrases that still occur in `texts`. `prints` has each one's length and fingerprint."""
    purges = grouped(prints)
    lines = {line for text in texts for line in folded(text).split("\n")} if purges else set()
    return {line[span.start : span.stop] for line in lines for span in spans(line, purges)}


def purged_line(text: str, known: str = "") -> int | None:
    """The number of the first line of `text` that is not in `known` and has purged text."""
    return fingerprints.purged_line(text, known, _purges())


def is_in(value: object) -> bool:
    """Whether a string anywhere in some JSON has purged text."""
    purges = _purges()
    unread = [value] if purges else []
    while unread:
        each = unread.pop()
        if isinstance(each, dict):
            unread += [*each, *each.values()]
        elif isinstance(each, list):
            unread += each
        elif isinstance(each, str) and any(spans(folded(each), purges)):
            return True
    return False


def scrubbed(text: str, known: str = "") -> str:
    """Replace purged text with the marker, except in lines of `known`. For changes we cannot refuse."""
    purges = _purges()
    if not purges:
        return text
    old = set(known.split("\n"))
    return "\n".join(line if line in old else _scrubbed_line(line, purges) for line in text.split("\n"))


def note_return(texts: Iterable[str], known: str = "") -> None:
    """Mark each purge whose text is back in `texts`. This is for outside edits, which cannot be refused."""
    purges = _purges()
    if not purges:
        return
    for line in {line for text in texts for line in text.split("\n")} - set(known.split("\n")):
        lowered = folded(line)
        for span in spans(lowered, purges):
            fingerprint = fingerprint_of(lowered[span.start : span.stop])
            Purge.objects.filter(fingerprint=fingerprint).update(came_back=True)


def clear_caches_after_a_purge() -> None:
    """Clear this process's caches after a purge, which clears only those of the process that ran it."""
    # A purge sets `rows` after it has rewritten them.
    finished = set(Purge.objects.values_list("pk", "rows", "compacted"))
    if finished - _cleared_for:
        _cleared_for.update(finished)
        caches.forget()


def refuse_purged(text: str, known: str = "") -> None:
    fingerprints.refuse_purged(text, known, _purges())


def refuse_as_name(name: str, what: str) -> None:
    """Refuse a name that has purged text, since a purge cannot remove text from names."""
    if is_in(name):
        raise InvalidInput(f"{what} has text that an admin purged. Choose another.")


def _purges() -> Purges:
    found = grouped(Purge.objects.exclude(fingerprint="").values_list("length", "fingerprint"))
    if found:
        clear_caches_after_a_purge()
    return found


def _scrubbed_line(line: str, purges: Purges) -> str:
    purged = {at for span in spans(folded(line), purges) for at in span}
    if not purged:
        return line
    # Folding can change a character's length, so work out where each character ends in the folded line.
    characters = regex.findall(r"\X", line)
    ends = list(accumulate(len(folded(character)) for character in characters))
    hidden = (not purged.isdisjoint(range(start, end)) for start, end in pairwise([0, *ends]))
    runs = groupby(zip(hidden, characters, strict=True), key=itemgetter(0))
    result = "".join(PURGED if is_hidden else "".join(each for _, each in run) for is_hidden, run in runs)
    return PURGED if any(spans(folded(result), purges)) else result
