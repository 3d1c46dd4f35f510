"""Merges YAML front matter by key. A merge by line would duplicate a key that both sides changed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from memory.core.markdown.blocks import front_matter_length, indent_of
from memory.core.merge.clashes import Clash, Side
from memory.core.merge.rules import changed_one
from memory.core.text import split_lines

_KEY = re.compile(r"""\s*(?P<key>"[^"]*"|'[^']*'|[^\s#-].*?)\s*:(?:\s+(?P<value>.*))?""")
_ITEM = re.compile(r"\s*-(?:\s|$)")
_TIME_OF_CHANGE = re.compile(r"modified|updated|edited|lastmod", re.IGNORECASE)
_DEEPEST = 8

_Lines = tuple[str, ...]
_Entries = dict[tuple[object, int], _Lines]


class KeyClash(Clash):
    """A key can have only one value, so keeping both sides turns mine into a comment."""

    def taking(self, side: Side) -> _Lines:
        if side is Side.BOTH and self.theirs:
            return (*self.theirs, *(f"# {line}".rstrip() for line in self.mine))
        return super().taking(side)


@dataclass(frozen=True)
class Split:
    front: _Lines  # with its two fences. Empty if the text has none
    body: str

    @classmethod
    def of(cls, text: str) -> "Split":
        lines = split_lines(text) if text.startswith("---") else []
        length = front_matter_length(lines)
        return cls(tuple(lines[:length]), text[sum(len(line) + 1 for line in lines[:length]) :])


def merged(base: _Lines | None, mine: _Lines, theirs: _Lines) -> list[str | Clash]:
    """Merge front matter. With no known base, every difference is a clash.

    The caller makes sure that neither side has removed the base's front matter.
    """
    if not (mine and theirs):
        return [*mine, *theirs]
    return [theirs[0], *_merged(None if base is None else base[1:-1], mine[1:-1], theirs[1:-1]), theirs[-1]]


def _merged(base: _Lines | None, mine: _Lines, theirs: _Lines, depth: int = 0) -> Iterator[str | Clash]:
    was, my_entries, their_entries = _entries(base or ()), _entries(mine), _entries(theirs)
    for key in _order(list(my_entries), list(their_entries)):
        sides = was.get(key, ()), my_entries.get(key, ()), their_entries.get(key, ())
        old, my_lines, their_lines = sides
        if my_lines == their_lines or (base is not None and old in (my_lines, their_lines)):
            yield from changed_one(*sides)
        elif later := _later(my_lines, their_lines):
            yield from later
        elif depth < _DEEPEST and _nest_alike(*sides):
            yield their_lines[0]
            yield from _merged(None if base is None else old[1:], my_lines[1:], their_lines[1:], depth + 1)
        else:
            yield KeyClash(*sides)


def _entries(lines: Sequence[str]) -> _Entries:
    """Group the lines: each key or list item with its value, and each comment or blank line by itself."""
    margin, is_list = _level(lines)
    groups: list[list[str]] = []
    loose: list[str] = []  # comments and blank lines, which belong to a value only if it continues
    for line in lines:
        is_outer = indent_of(line) <= margin
        if not line.strip() or (is_outer and line.lstrip().startswith("#")):
            loose.append(line)
            continue
        if not groups or (is_outer and (_ITEM.match(line) if is_list else _KEY.fullmatch(line))):
            groups += [*([each] for each in loose), [line]]
        else:
            groups[-1] += [*loose, line]
        loose = []
    entries: _Entries = {}
    seen: Counter[object] = Counter()
    for group in [*groups, *([each] for each in loose)]:
        named = _KEY.fullmatch(group[0])
        name = named["key"].strip("\"'") if named else tuple(group)
        seen[name] += 1
        entries[name, seen[name]] = tuple(group)
    return entries


def _level(lines: Sequence[str]) -> tuple[int, bool]:
    """The indentation of the entries in these lines, and whether the entries are list items."""
    first = _first_entry(lines)
    return indent_of(first), bool(_ITEM.match(first))


def _first_entry(lines: Sequence[str]) -> str:
    return next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")


def _order(mine: list[tuple[object, int]], theirs: list[tuple[object, int]]) -> list[tuple[object, int]]:
    """The keys in their order. A key that only mine has comes after the key that it follows in mine."""
    shared = set(theirs)
    following: dict[object, list[tuple[object, int]]] = {}
    last = None
    for key in mine:
        if key in shared:
            last = key
        else:
            following.setdefault(last, []).append(key)
    return [*following.get(None, ()), *(each for key in theirs for each in (key, *following.get(key, ())))]


def _nest_alike(base: _Lines, mine: _Lines, theirs: _Lines) -> bool:
    """Whether the value is a map on every side, or a list on every side, so that it can be merged."""
    sides = [mine, theirs, *([base] if base else [])]
    for lines in sides:
        key = _KEY.fullmatch(lines[0]) if lines else None
        first = _first_entry(lines[1:])
        if key is None or key["value"] or not (_ITEM.match(first) or _KEY.fullmatch(first)):
            return False
    return len({_level(lines[1:]) for lines in sides}) == 1


def _later(mine: _Lines, theirs: _Lines) -> _Lines:
    """The later of two timestamps such as `updated: …`. Empty if either is not such a timestamp."""
    my_time, their_time = _time_of_change(mine), _time_of_change(theirs)
    if my_time is None or their_time is None:
        return ()
    return mine if my_time > their_time else theirs


def _time_of_change(lines: _Lines) -> datetime | None:
    entry = _KEY.fullmatch(lines[0]) if len(lines) == 1 else None
    if entry is None or not _TIME_OF_CHANGE.search(entry["key"]):
        return None
    try:
        time = datetime.fromisoformat((entry["value"] or "").strip("\"' "))
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
