"""Refuses placeholders such as "... (rest unchanged)", which would erase the lines that they stand for.

Wording alone cannot tell one from a fact such as "No changes". So a line that takes the place of removed
lines is tested against a broad list of wordings, and any other line against a narrow one.
"""

import re
from bisect import bisect_left
from collections import Counter
from functools import cached_property

from memory.core.errors import InvalidInput
from memory.core.markdown.equivalence import gist
from memory.core.markdown.lines import has_words
from memory.core.markdown.outline import ROOT, Outline, outline
from memory.core.merge.align import in_order
from memory.core.merge.line_match import match
from memory.core.messages import quoted

_LONGEST = 120
_ELLIPSIS = re.compile(r"\.\.\.|…")
_AS_IT_WAS = re.compile(
    r"\b(?:unchanged|unmodified|untouched|omitted|truncated|retained|preserved|existing|previous|remaining|"
    r"no changes?|(?:same )?as (?:before|above|is)|the same|(?:rest|remainder) of|the rest)\b"
)
_THE_OTHERS = re.compile(r"\b(?:keep|kept|more|others?|rest|same|earlier|prior|original|snip)\b")
# These words describe the text itself, so they do not make a line a fact.
_ABOUT_THE_TEXT = re.compile(
    r"\b(?:\d+|all|and|are|above|below|brevity|content|else|entries|everything|facts?|file|for|goes|here|"
    r"in|is|items?|left|lines?|list|memory|notes?|of|remains?|sections?|stays?|text|the|this|to|working)\b"
)
# In "Remaining: 3" or "kept 0" the number is a value, not a count of omitted lines.
_LABELLED_NUMBER = re.compile(r"(?:\D+[:=][*_ ]*|\w+ )\d[\d.,]*")
_SET_APART = re.compile(r"(?:\[.*\]|[(（].*[)）]|<.*>|\{.*\})[.…]*|(?:\.\.\.|…).*")
_ASIDE = re.compile(r"([_*]).*\1|(?://|/\*|#|--).*")  # emphasis, or a comment in code
_ELIDED = re.compile(r"\W*(?:(?:\.\.\.|…)(?:.*(?:\.\.\.|…)| *[(（\[].*)?|etc|and so on)\W*")
_FRAME = re.compile(r"^(?:\[[ x]\] |[|> ]+)|[| ]+$")  # a checkbox, or the marks of a quote or a row
_REMARK_AT_THE_END = re.compile(r"(?:[(\[][^()\[\]]*[)\]]|(?:\.\.\.|…).*)$")


def refuse_in_whole_text(text: str, current: str) -> None:
    if line := _Replacement(current, text).find_placeholder(known=current):
        raise InvalidInput(
            f"{quoted(line)} is a placeholder, and the lines that it stands for would be removed. Nothing "
            "was written. Send every line that should stay, or change only a part with edit_working_memory. "
            "If you mean that line literally, append it with that tool."
        )


def refuse_in_part(text: str, argument: str, known: str, replaced: str = "") -> None:
    """Refuse a placeholder in `text`, which replaces `replaced`. A line of `known` is never one."""
    if line := _Replacement(replaced, text).find_placeholder(known):
        way_out = " If you mean that line literally, append it in a separate call." if replaced else ""
        raise InvalidInput(
            f"{quoted(line)} is a placeholder for lines that are not in `{argument}`. Nothing was written. "
            f"Send `{argument}` again with those lines written out, or without the placeholder.{way_out}"
        )


class _Replacement:
    def __init__(self, old: str, new: str) -> None:
        self._old = outline(old)
        self._new = outline(new)

    def find_placeholder(self, known: str) -> str | None:
        known_lines = set(known.split("\n"))
        for index in self._new.written:
            line = self._new.lines[index]
            if line not in known_lines and len(line) <= _LONGEST and self._is_placeholder(index):
                return line
        return None

    def _is_placeholder(self, index: int) -> bool:
        new = self._new
        marked = _FRAME.sub("", (new.title(index) or new.contents[index]).casefold())
        said = marked.strip("*_ ")
        is_elided = bool(_ELIDED.fullmatch(said))
        introduces_lines = index in new.children and not _ELLIPSIS.search(said)
        if introduces_lines or not (is_elided or _refers_back(said)):
            return False
        in_code = new.in_code(index)
        if not in_code and _SET_APART.fullmatch(said):
            if _ELLIPSIS.search(said) and _AS_IT_WAS.search(said):
                return True
            if not _other_words(said) and _AS_IT_WAS.search(said) and self._removed:
                return True  # "(the rest is unchanged)" can stand for lines anywhere
            return self._displaced_by(index) > 0
        if is_elided or self._has_remark_for_its_lines(index, said):
            return self._displaced_by(index) > 0
        others = _other_words(said)
        if _ASIDE.fullmatch(marked):
            return (others <= 1 or bool(_ELLIPSIS.search(said))) and self._displaced_by(index) > 0
        if _LABELLED_NUMBER.fullmatch(said):
            others += 1
        if not others and " " in said:
            return self._displaced_by(index) > 0
        # "unchanged" or "Price unchanged" in the place of a single line is that line's new value.
        return others <= bool(_AS_IT_WAS.search(said)) and self._displaced_by(index) > 1

    def _has_remark_for_its_lines(self, index: int, said: str) -> bool:
        """Whether a line is like "## Key Facts (unchanged)". After a fact, such a remark is part of it."""
        remark = _REMARK_AT_THE_END.search(said)
        if remark is None or not _refers_back(remark[0]) or _other_words(remark[0]):
            return False
        was_parent = gist(said[: remark.start()]) in self._old_parents
        return was_parent or index in self._new.levels or bool(_ELLIPSIS.search(remark[0]))

    def _displaced_by(self, index: int) -> int:
        """How many lines were removed at this line's position, or else elsewhere under its parent."""
        old = self._old
        at = bisect_left(self._in_place, index, key=lambda pair: pair[1])
        start = self._in_place[at - 1][0] if at else 0
        after = next((i for i, j in self._in_place[at : at + 2] if j > index), len(old.lines))
        removed = _count_within(self._removed, start, after)
        parent = self._origins.get(self._new.parents[index])
        if parent is None:  # under a new parent, count only if an old parent was removed here
            return removed if _count_within(self._removed_parents, start, after) else 0
        return removed or self._removed_under[parent]

    @cached_property
    def _origins(self) -> dict[int, int]:
        return {ROOT: ROOT} | {j: i for i, j in match(self._old, self._new).pairs.items()}

    @cached_property
    def _in_place(self) -> list[tuple[int, int]]:
        return in_order(sorted(match(self._old, self._new).pairs.items()))

    @cached_property
    def _removed(self) -> list[int]:
        old = self._old
        pairs = match(old, self._new).pairs
        return [index for index in old.written if index not in pairs and _is_content(old, index)]

    @cached_property
    def _removed_parents(self) -> list[int]:
        return [index for index in self._removed if index in self._old.children]

    @cached_property
    def _removed_under(self) -> Counter[int]:
        return Counter(self._old.parents[index] for index in self._removed)

    @cached_property
    def _old_parents(self) -> set[str]:
        return {gist(self._old.lines[index]) for index in self._old.children if index != ROOT}


def _count_within(indexes: list[int], start: int, end: int) -> int:
    return bisect_left(indexes, end) - bisect_left(indexes, start)


def _is_content(shape: Outline, index: int) -> bool:
    """Whether a line has words and is no comment. A template's hint is a comment, and may be replaced."""
    return has_words(shape.lines[index]) and not shape.contents[index].startswith("<!--")


def _refers_back(said: str) -> bool:
    return bool(_AS_IT_WAS.search(said) or _THE_OTHERS.search(said))


def _other_words(said: str) -> int:
    for words in (_AS_IT_WAS, _THE_OTHERS, _ABOUT_THE_TEXT):
        said = words.sub("", said)
    return len(re.findall(r"\w+", said))
