"""Finds purged text by its fingerprints. Each is "KEY:DIGEST", and is stored with the length of its text."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

from memory.core.errors import InvalidInput
from memory.core.text import folded

Purges = dict[tuple[int, bytes], set[str]]  # the digests, by the length of their texts and by their key


def grouped(fingerprints: Iterable[tuple[int, str]]) -> Purges:
    found = defaultdict(set)
    for length, fingerprint in fingerprints:
        key, _, digest = fingerprint.partition(":")
        found[length, bytes.fromhex(key)].add(digest)
    return found


def keyed(text: str, key: bytes) -> str:
    return hashlib.blake2s(text.encode(errors="replace"), key=key).hexdigest()


def spans(lowered: str, purges: Purges) -> Iterator[range]:
    for (length, key), digests in purges.items():
        for at in range(len(lowered) - length + 1):
            if keyed(lowered[at : at + length], key) in digests:
                yield range(at, at + length)


def purged_line(text: str, known: str, purges: Purges) -> int | None:
    """The number of the first line of `text` that is not in `known` and has purged text."""
    if not purges:
        return None
    old = set(known.split("\n"))
    numbered = enumerate(text.split("\n"), 1)
    return next(
        (number for number, line in numbered if line not in old and any(spans(folded(line), purges))), None
    )


def refuse_purged(text: str, known: str, purges: Purges) -> None:
    if number := purged_line(text, known, purges):
        raise InvalidInput(
            f"Line {number} has text that an admin purged, so nothing was stored. Remove that text."
        )
