"""Refuses unknown and repeated parameters, since ignoring one would mislead the caller.

For example, an ignored `?user_id=` would save one user's facts where every user gets them.
"""

from collections.abc import Collection, Iterable
from typing import Any
from urllib.parse import parse_qsl

from memory.core.errors import InvalidInput
from memory.core.messages import quoted


def check_known(names: Iterable[str], allowed: Collection[str], kind: str) -> None:
    for name in names:
        if name not in allowed:
            raise InvalidInput(
                f"The {kind} {quoted(name)} is not accepted here, so nothing was done. Allowed: "
                f"{', '.join(allowed) or 'none'}."
            )


def each_once(pairs: Iterable[tuple[str, Any]], kind: str = "field") -> dict[str, Any]:
    """Make a dict, and refuse a repeated name. This also works as an `object_pairs_hook` for `json`."""
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise InvalidInput(f"The {kind} {quoted(name)} is given twice. Give it once.")
        found[name] = value
    return found


def checked_query(query: bytes, allowed: Collection[str]) -> dict[str, str]:
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:  # replacing bad bytes could make two users' names equal
        raise InvalidInput("The query is not valid UTF-8. Encode its values as UTF-8.") from None
    given = each_once(pairs, "parameter")
    check_known(given, allowed, "parameter")
    return given
