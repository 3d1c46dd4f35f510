"""The headings and code fences of a markdown text, by line. Linear, where a full parser is not."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from memory.core.text import split_lines

_CODE_INDENT = 4  # from here on, backticks are the text of a code block and no fence
_FENCE = re.compile(r"(\s*+(?:(?:[-*+]|\d{1,9}[.)]) ++)?)(`{3,}+(?!.*`)|~{3,}+)")
_LIST_ITEM = re.compile(r" {0,3}(?:[-*+]|\d{1,9}[.)])\s")
_HEADING = re.compile(r" {0,3}#{1,6}(?:[ \t]+(.*)|$)")
_UNDERLINE = re.compile(r" {0,3}(?:={2,}|-{2,})\s*$")
_NOT_A_TITLE = re.compile(r"\s*(?:$|[-*+>#<|`~]|\d+[.)] )")


@dataclass(frozen=True)
class Section:
    """A heading and the lines up to the next one. Lines before any heading have the title ""."""

    title: str
    start: int  # zero-based, as in a slice
    end: int
    level: int = 0


@dataclass(frozen=True)
class Outline:
    sections: tuple[Section, ...]
    closers: tuple[str, ...]  # for each line, what would close the fence that is open after it

    def section_at(self, index: int) -> Section:
        return self.sections[bisect_right(self.sections, index, key=lambda section: section.start) - 1]

    def find(self, title: str) -> Section | None:
        wanted = title.strip().casefold()
        return next((section for section in self.sections if section.title.casefold() == wanted), None)

    def path_at(self, index: int) -> list[str]:
        """The titles of the headings that a line stands under, the outermost first."""
        path: list[Section] = []
        for section in self.sections:
            if section.start <= index and section.level:
                path = [*(outer for outer in path if outer.level < section.level), section]
        return [section.title for section in path]

    def in_code(self, index: int) -> bool:
        """Whether a line belongs to a fenced block, counting the fences themselves."""
        return bool(self.closers[index] or (index and self.closers[index - 1]))


def outline(lines: Sequence[str]) -> Outline:
    return _outline(tuple(lines))


@lru_cache(maxsize=8)  # the cut, the findings and the merge all ask about the same few texts
def _outline(lines: tuple[str, ...]) -> Outline:
    starts: dict[int, tuple[str, int]] = {0: ("", 0)} if lines else {}
    closers = []
    closer, in_list = "", False
    for index, line in enumerate(lines):
        if closer and in_list and line[:1].strip() and not _closes(line, closer, in_list):
            closer = ""  # a fence ends with its list item
        if line and not closer:
            in_list = bool(_LIST_ITEM.match(line)) or (in_list and line[0].isspace())
        if closer:
            closer = "" if _closes(line, closer, in_list) else closer
        elif (fence := _FENCE.match(line)) and (in_list or _indent(line) < _CODE_INDENT):
            closer = " " * len(fence[1].expandtabs(_CODE_INDENT)) + fence[2]
        elif (title := heading_title(line)) is not None:
            starts[index] = title, len(line.split()[0])
        elif _UNDERLINE.match(line) and _is_underlined_title(lines, index - 1):
            starts[index - 1] = lines[index - 1].strip(), 1 if "=" in line else 2
        closers.append(closer)
    ends = [*list(starts)[1:], len(lines)]
    spans = zip(starts.items(), ends, strict=False)
    sections = (Section(title, start, end, level) for (start, (title, level)), end in spans)
    return Outline(tuple(sections), tuple(closers))


def heading_title(line: str) -> str | None:
    """The title of a `#` heading, or None for any other line."""
    match = _HEADING.match(line)
    if not match:
        return None
    title = (match[1] or "").strip()
    bare = title.rstrip("#")
    return bare.strip() if bare.endswith((" ", "\t")) else title


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(_CODE_INDENT))


def _closes(line: str, closer: str, in_list: bool) -> bool:
    marks = line.strip()
    margin = _indent(closer) if in_list else 0
    return (
        marks.startswith(closer.lstrip())
        and not marks.strip(closer[-1])
        and _indent(line) < margin + _CODE_INDENT
    )


def _is_underlined_title(lines: Sequence[str], index: int) -> bool:
    return index >= 0 and not _NOT_A_TITLE.match(lines[index]) and (not index or not lines[index - 1].strip())


def append_to_section(text: str, title: str, addition: str) -> str:
    """Add lines at the end of a section, which is itself added if the text has none of that title."""
    lines = split_lines(text)
    shape = outline(lines)
    section = shape.find(title)
    if section is None and title:
        return append_block(text, f"## {title}\n{addition}")
    start, end = (section.start, section.end) if section else (0, 0)
    while end > start and not lines[end - 1].strip():
        end -= 1
    closer = [shape.closers[end - 1]] if end and shape.closers[end - 1] else []
    lines[end:end] = [*closer, *split_lines(addition)]
    return "\n".join(lines) + "\n"


def append_block(text: str, block: str) -> str:
    """Add a block at the very end, after a blank line and outside any open fence."""
    lines = split_lines(text)
    if lines and (closer := outline(lines).closers[-1]):
        lines.append(closer)
    if lines and lines[-1].strip():
        lines.append("")
    return "\n".join([*lines, block.rstrip("\n")]) + "\n"
