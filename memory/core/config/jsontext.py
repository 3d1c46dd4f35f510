"""JSON as people save it: read with comments and trailing commas, and edited in place."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

from memory.core import limits
from memory.core.errors import Unreadable

# Each pattern first skips a whole string, even an unclosed one, so that nothing inside a string matches.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*[\s\S]*?(?:\*/|\Z))")
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*+,|(,)(?=\s*+[}}\]])")  # not the one in `{,}`
_BRACKET = re.compile(rf"{_STRING}|([\[{{])|([\]}}])")
_CONSTANT = re.compile(rf"{_STRING}|(NaN|-?Infinity)")
_BETWEEN = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    key: str
    key_start: int
    key_end: int
    start: int  # of its value
    end: int


def strict_form(source: str) -> str:
    """`source` with spaces in place of comments and trailing commas, so that positions stay the same."""
    return _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, source))


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0]) if match[1] else match[0]


def parse(strict: str, name: str) -> Any:
    def refuse_constant(_: str) -> NoReturn:
        position = next(match.start() for match in _CONSTANT.finditer(strict) if match[1])
        raise json.JSONDecodeError("Expecting a finite number", strict, position)

    depth = 0
    for opening, closing in _BRACKET.findall(strict):
        depth += len(opening) - len(closing)
        if depth > limits.CONFIG_NESTING:
            raise Unreadable(f"{name} is nested more than {limits.CONFIG_NESTING} levels deep. Flatten it.")
    try:
        return json.loads(strict, parse_constant=refuse_constant)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise Unreadable(
            f"{name} is not valid JSON at line {error.lineno}, column {error.colno}: "
            f"{cause[0].lower()}{cause[1:]}. Fix it in a text editor."
        ) from None
    except ValueError:
        raise Unreadable(f"{name} has a number that is too long to read. Shorten it.") from None


def value_at(data: object, *keys: str) -> Any:
    """None if a key is missing, or a value on the way is no object."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def with_value(source: str, keys: Sequence[str], value: object) -> str:
    """Set one value in a valid JSON object, and leave every other character as it is."""
    strict = strict_form(source)
    return _set(source, strict, strict.index("{"), keys, value, depth=1)


def without_key(source: str, *keys: str) -> str:
    """Remove a key, its value and its comma. Its parents are objects. Comments outside the value stay."""
    while True:  # a duplicate of the key would apply in its place
        strict = strict_form(source)
        opening = strict.index("{")
        for parent in keys[:-1]:
            opening = {each.key: each.start for each in _members(strict, opening)}[parent]
        member = next((each for each in _members(strict, opening) if each.key == keys[-1]), None)
        if member is None:
            return source
        source = _without(source, member)


def _without(source: str, member: _Member) -> str:
    bare = _COMMENT.sub(_blank, source)
    before, after = source[: member.key_start], source[member.end :]
    following = len(bare) - len(bare[member.end :].lstrip())
    preceding = len(bare[: member.key_start].rstrip()) - 1
    if bare[following] == ",":
        after = source[member.end : following] + source[following + 1 :]
    elif bare[preceding] == ",":
        before = source[:preceding] + source[preceding + 1 : member.key_start]

    colon = bare.index(":", member.key_end)
    remarks = source[member.key_end : colon] + source[colon + 1 : member.start]
    if remarks.strip():
        return before + remarks + after
    above, below = before.rstrip(" \t"), after.lstrip(" \t")
    if above.endswith("\n") and below.startswith("\n"):  # it had its lines to itself
        return above + below[1:]
    return above + after if below.startswith(("\n", "}")) else before + below


def _set(source: str, strict: str, opening: int, keys: Sequence[str], value: object, depth: int) -> str:
    members = list(_members(strict, opening))
    spans = {each.key: (each.start, each.end) for each in members}  # of duplicate keys, the last counts
    span = spans.get(keys[0])
    if span and keys[1:] and strict[span[0]] == "{":
        return _set(source, strict, span[0], keys[1:], value, depth + 1)

    for key in reversed(keys[1:]):
        value = {key: value}
    indent = "\n" + "  " * depth
    rendered = json.dumps(value, indent=2, ensure_ascii=False).replace("\n", indent)
    if span:
        return source[: span[0]] + rendered + source[span[1] :]

    last = members[-1].end if members else opening + 1
    closing = strict.index("}", last)
    tail = source[last:closing]
    remarks = tail.rstrip()  # comments and a trailing comma stay with the member they follow
    comma = "," if members and "," not in _COMMENT.sub("", remarks) else ""
    space = tail[len(remarks) :] or indent[:-2]
    return (
        f"{source[:last]}{comma}{remarks}{indent}{json.dumps(keys[0])}: {rendered}{space}{source[closing:]}"
    )


def _members(strict: str, opening: int) -> Iterator[_Member]:
    """Each key of the object that opens at `opening`, with its place and its value's."""
    decoder = json.JSONDecoder()
    position = _skip(strict, opening + 1)
    while strict[position] != "}":
        key, key_end = decoder.raw_decode(strict, position)
        start = _skip(strict, key_end)
        _, end = decoder.raw_decode(strict, start)
        yield _Member(key, position, key_end, start, end)
        position = _skip(strict, end)


def _skip(strict: str, position: int) -> int:
    match = _BETWEEN.match(strict, position)
    return match.end() if match else position
