"""Unwraps text that a model sent in a fence, tags or JSON, or with line numbers, escapes or call markup."""

import json
import re
from itertools import pairwise

from memory.core.errors import InvalidInput
from memory.core.markdown.blocks import LineKind
from memory.core.markdown.outline import outline
from memory.core.messages import quoted
from memory.core.text import accept, join_lines, split_lines

_BLOCK_START = r"(?:[-*+] |#{1,6} |\d{1,9}[.)] )"
_STARTS_BLOCK = re.compile(rf"\s*{_BLOCK_START}")
_FENCE = re.compile(r"(`{3,}|~{3,})[ \t]*(markdown|md|text|txt|plaintext)?", re.IGNORECASE)
_IN_MARKDOWN_FENCE = re.compile(r"(```|~~~)[ \t]*(?:markdown|md)\n.*\1", re.I | re.S)
_WRAPPER_WORD = r"(?:working|persistent|updated?|new|memory|content|markdown|append|file)"
_TAGGED = re.compile(rf"<((?:{_WRAPPER_WORD}[_-]?)+)(?: [^<>]*)?>(.*)</\1>", re.I | re.S)
_NUMBERED_BY_HAND = re.compile(r" *\d+(?:[.)]| -) ")
_NUMBERED = re.compile(r" *(\d{1,7})(?:\t|→|[:|.)] ?| \| ?| |$)(.*)")
_CALL_TAG = (
    r"(?:[a-z]+:)?(?:append|content|new|old|section|parameter|invoke|function_calls?|tool_call|arg_value)"
)
_CALL_END = re.compile(rf"</({_CALL_TAG})>")
_MORE_MARKUP = re.compile(rf"\s*</?{_CALL_TAG}[ >=]")
# Quoted text is matched first, so that an escape inside it is left alone.
_QUOTED = r"`[^`]*`|\"[^\"]*\"|(?<!\w)'[^']*'"
# No line ends in ^ or an open bracket, so after those an escape is part of a regex or of code.
_ESCAPED_BREAK = re.compile(
    rf"{_QUOTED}|((?<![\\^(\[{{])(?:(?:\\r)?\\n)++(?=(?:[ \t]|\\t)*+{_BLOCK_START}|$))"
)
_ESCAPE_LEFT = re.compile(rf"{_QUOTED}|\b[A-Za-z]:\\\S*|(\\n)")


def unwrapped(text: str, argument: str, current: str, notes: list[str]) -> str:
    """`text` without its wrappers, each noted in `notes`. `argument` is the name it was sent under."""
    if not text.strip() or text.strip() in current:
        return text
    steps = (
        (_from_json, "was JSON, and was stored as the lines in it"),
        (_from_tags, "was inside tags, which were not stored"),
        (_from_fence, "was inside a code fence, which was not stored"),
        (_from_numbered, "had line numbers, which were not stored"),
    )
    for _ in range(2):  # one wrapping may be inside another
        for step, what in steps:
            if (inner := step(text, argument, current)) is not None:
                text = inner
                notes.append(f"`{argument}` {what}. Send plain markdown.")
    if argument != "content" and _IN_MARKDOWN_FENCE.fullmatch(text.strip()):
        notes.append(f"`{argument}` was stored with its code fence. To add facts, send them without one.")
    refuse_call_markup(text, argument, current)
    _refuse_fenced_memory(text, argument, current)
    return with_real_line_ends(text, argument, current, notes)


def refuse_call_markup(text: str, argument: str, current: str) -> None:
    """Refuse text that runs on into the tool call's own markup, which may hide other arguments."""
    for tag in _CALL_END.finditer(text):
        before, after = text[: tag.start()], text[tag.end() :]
        line = before.rpartition("\n")[2] + tag[0] + after.partition("\n")[0]
        in_code = before.rpartition("\n")[2].count("`") % 2 or outline(text).in_code(before.count("\n"))
        if in_code or f"<{tag[1]}" in before or line in current:
            continue
        if _MORE_MARKUP.match(after) or not (after.strip() or before.endswith(" ")):
            raise InvalidInput(
                f"`{argument}` includes tool-call markup, starting at {quoted(tag[0])}. Nothing was "
                "written. Send it again with only the text before that, and give each other argument "
                "separately."
            )


def with_real_line_ends(text: str, argument: str, current: str, notes: list[str]) -> str:
    """Turn escaped newlines into real ones, but only before a bullet or a heading, outside quotes."""
    if "\\n" not in text:
        return text
    shape = outline(text)
    known = set(split_lines(current))
    lines = text.split("\n")
    for index, line in enumerate(shape.lines):
        breaks = [found for found in _ESCAPED_BREAK.finditer(line) if found[1] and found.end() < len(line)]
        if not breaks or line in known or shape.in_code(index):
            continue
        lines[index] = _ESCAPED_BREAK.sub(
            lambda found: "\n" * found[1].count("n") if found[1] else found[0], line
        )
        stands_as_a_word = any(line[: found.start()].endswith(" ") for found in breaks)
        if stands_as_a_word or any(found[1] for found in _ESCAPE_LEFT.finditer(lines[index])):
            raise InvalidInput(
                f"`{argument}` has a backslash and an n where line ends seem to be meant. "
                "Nothing was written. Send it again with real line ends, "
                "and put any backslash that is meant inside backticks."
            )
    repaired = "\n".join(lines)
    if repaired != text:
        notes.append(f"`{argument}` had a backslash and an n for its line ends, and was stored as lines.")
    return repaired


def _from_json(text: str, argument: str, current: str) -> str | None:
    if not text.lstrip().startswith(("[", '"', "{")):
        return None
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if isinstance(value, dict) and value.keys() == {argument}:
        value = value[argument]
    if isinstance(value, str) and _STARTS_BLOCK.match(value):
        return accept(value, argument)
    if not (isinstance(value, list) and value and all(isinstance(each, str) for each in value)):
        return None
    if all(_STARTS_BLOCK.match(each) or not each.strip() for each in value):
        return accept(join_lines(value), argument)
    raise InvalidInput(
        f"`{argument}` is a JSON array, but must be markdown. Nothing was written. "
        'Send one line for each entry, each starting with "- ".'
    )


def _from_tags(text: str, argument: str, current: str) -> str | None:
    tagged = _TAGGED.fullmatch(text.strip())
    if tagged is None or f"<{tagged[1]}" in current or f"</{tagged[1]}>" in tagged[2]:
        return None
    inner = split_lines(tagged[2].strip("\n"))
    # Around anything but markdown, the tag may say what the text is, as in <memory>512</memory>.
    is_wrapper = tagged[1] == argument or (argument == "content" and "\n" in tagged[2])
    return join_lines(inner) if is_wrapper or any(map(_STARTS_BLOCK.match, inner)) else None


def _from_fence(text: str, argument: str, current: str) -> str | None:
    """Unwrap a whole memory from a code fence. A fence around an addition is kept, as it may be intended."""
    if argument != "content":
        return None
    first, *rest = text.strip().split("\n")
    fence = _FENCE.fullmatch(first.rstrip())
    if fence is None or not rest or rest[-1].strip() != fence[1] or current.lstrip().startswith(first):
        return None
    inner = rest[:-1]
    if (fence[2] or "").lower() in ("markdown", "md"):
        fences = [line.strip() for line in inner if line.lstrip().startswith(fence[1])]
        return None if fences[:1] == [fence[1]] and "" in inner else join_lines(inner)  # None for two blocks
    is_markdown = any(map(_STARTS_BLOCK.match, inner)) and not any(fence[1] in line for line in inner)
    return join_lines(inner) if is_markdown else None


def _from_numbered(text: str, argument: str, current: str) -> str | None:
    found = [_NUMBERED.fullmatch(line) for line in split_lines(text) if line.strip()]
    numbered = [each for each in found if each]
    if len(numbered) < max(2, len(found)):
        return None
    if any(int(before[1]) >= int(after[1]) for before, after in pairwise(numbered)):
        return None
    inner = [each[2] for each in numbered]
    written = [line for line in inner if line.strip()]
    # "1. Buy milk" and "2024 - moved house" are real content. A listing with line numbers starts at 1, and is
    # mostly markdown.
    markdown = [line for line in written if _STARTS_BLOCK.match(line)]
    is_listing = int(numbered[0][1]) == 1 and 2 * len(markdown) > len(written)
    if all(_NUMBERED_BY_HAND.match(each[0]) for each in numbered if each[2].strip()):
        # "1. # of users" could be a real list, so a listing must also contain lines of the memory.
        is_listing = is_listing and not set(split_lines(current)).isdisjoint(written)
    return join_lines(inner) if is_listing else None


def _refuse_fenced_memory(text: str, argument: str, current: str) -> None:
    """Refuse text such as "Here is the updated memory:", followed by the memory in a fence."""
    if argument != "content" or ("```" not in text and "~~~" not in text):
        return
    old, new = outline(current), outline(text)
    facts = {
        old.lines[index] for index in old.written if old.kinds[index] in (LineKind.ITEM, LineKind.HEADING)
    }
    was_code = {line for index, line in enumerate(old.lines) if old.in_code(index)}
    fenced = {line for index, line in enumerate(new.lines) if new.in_code(index)} - was_code
    plain = {line for index, line in enumerate(new.lines) if not new.in_code(index)}
    if len(facts & fenced - plain) > max(1, len(facts & plain)):
        raise InvalidInput(
            "`content` has the memory inside a code fence. Nothing was written. "
            "Send only what is inside the fence, with nothing before or after it."
        )
