"""JSON as people save it: read with comments and trailing commas, and edited in place."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from memory.core import limits
from memory.core.errors import Unreadable

# Each pattern first skips a whole string, even an unclosed one, so that nothing inside a string matches.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*[\s\S]*?(?:\*/|\Z))")
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*+,|(,)(?=\s*+[}}\]])")  # not the one in `{,}`
_BRACKET = re.compile(rf"{_STRING}|([\[{{])|([\]}}])")
_CONSTANT = re.compile(rf"{_STRING}|(NaN|-?Infinity)")
_BETWEEN = re.compile(r"[\s,:]*")


def strict_form(source: str) -> str:
    """`source` with spaces in place of comments and trailing commas, so that positions stay the same."""

    def blank(match: re.Match[str]) -> str:
        return re.sub(r"[^\n]", " ", match[0]) if match[1] else match[0]

    return _TRAILING_COMMA.sub(blank, _COMMENT.sub(blank, source))


def parse(strict: str, name: str) -> Any:
    def refuse_constant(_: str) -> NoReturn:
        position = next(match.start() for match in _CONSTANT.finditer(strict) if match[1])
        raise json.JSONDecodeError("Expecting a finite number", strict, position)

    depth = 0
    for opening, closing in _BRACKET.findall(strict):
        depth += len(opening) - len(closing)
        if depth > limits.CONFIG_NESTING:
            raise Unreadable(f"{name} nests deeper than the limit of {limits.CONFIG_NESTING}. Flatten it.")
    try:
        return json.loads(strict, parse_constant=refuse_constant)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise Unreadable(
            f"{name} is not valid JSON at line {error.lineno}, column {error.colno}: "
            f"{cause[0].lower()}{cause[1:]}. Mend it in a text editor."
        ) from None
    except ValueError:
        raise Unreadable(f"{name} has a number that is too long to read. Shorten it.") from None


def with_value(source: str, keys: Sequence[str], value: object) -> str:
    """Set one value in a valid JSON object, and leave every other character as it is."""
    strict = strict_form(source)
    return _set(source, strict, strict.index("{"), keys, value, depth=1)


def _set(source: str, strict: str, opening: int, keys: Sequence[str], value: object, depth: int) -> str:
    members = list(_members(strict, opening))
    spans = {key: (start, end) for key, start, end in members}  # of duplicate keys, the last counts
    span = spans.get(keys[0])
    if span and keys[1:] and strict[span[0]] == "{":
        return _set(source, strict, span[0], keys[1:], value, depth + 1)

    for key in reversed(keys[1:]):
        value = {key: value}
    indent = "\n" + "  " * depth
    rendered = json.dumps(value, indent=2, ensure_ascii=False).replace("\n", indent)
    if span:
        return source[: span[0]] + rendered + source[span[1] :]

    last = members[-1][2] if members else opening + 1
    closing = strict.index("}", last)
    tail = source[last:closing]
    remarks = tail.rstrip()  # comments and a trailing comma stay with the member they follow
    comma = "," if members and "," not in _COMMENT.sub("", remarks) else ""
    space = tail[len(remarks) :] or indent[:-2]
    return (
        f"{source[:last]}{comma}{remarks}{indent}{json.dumps(keys[0])}: {rendered}{space}{source[closing:]}"
    )


def _members(strict: str, opening: int) -> Iterator[tuple[str, int, int]]:
    """Each key of the object that opens at `opening`, with the span of its value."""
    decoder = json.JSONDecoder()
    position = _skip(strict, opening + 1)
    while strict[position] != "}":
        key, position = decoder.raw_decode(strict, position)
        start = _skip(strict, position)
        _, end = decoder.raw_decode(strict, start)
        yield key, start, end
        position = _skip(strict, end)


def _skip(strict: str, position: int) -> int:
    match = _BETWEEN.match(strict, position)
    return match.end() if match else position
