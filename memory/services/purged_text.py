"""Recognising purged text without keeping it."""

import hashlib

from django.conf import settings

from memory.core.errors import InvalidInput
from memory.core.text import folded
from memory.models import Purge


def fingerprint_of(phrase: str) -> str:
    return _keyed(folded(phrase), _key())


def purged_line(text: str, known: str = "") -> int | None:
    """The number of the first line of `text` that is not in `known` and has purged text."""
    purges = list(Purge.objects.exclude(fingerprint="").values_list("length", "fingerprint"))
    if not purges:
        return None
    key = _key()
    old = set(known.split("\n"))
    fingerprints = {fingerprint for _, fingerprint in purges}
    lengths = {length for length, _ in purges}
    for number, line in enumerate(text.split("\n"), 1):
        lowered = "" if line in old else folded(line)
        windows = (lowered[at : at + length] for length in lengths for at in range(len(lowered) - length + 1))
        if any(_keyed(window, key) in fingerprints for window in windows):
            return number
    return None


def refuse_purged(text: str, known: str = "") -> None:
    if number := purged_line(text, known):
        raise InvalidInput(
            f"Line {number} has text that an admin purged, so nothing was stored. Take it out."
        )


def _key() -> bytes:
    return hashlib.sha256(f"purge {settings.SECRET_KEY}".encode()).digest()


def _keyed(text: str, key: bytes) -> str:
    return hashlib.blake2s(text.encode(errors="replace"), key=key).hexdigest()
