"""The `@path` imports in an instruction file, as Claude Code and Gemini CLI each find them.

A path is relative to the importing file. Both take `@alice` for an import, and find no such file.
"""

import re
from typing import Any, NamedTuple

import pyromark

from memory.core.runtimes.claude_code import loaded_lines

_CLAUDE_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s\\])+)")
_CLAUDE_PATH = re.compile(r"~/|/.|[A-Za-z0-9._-]")
_GEMINI_IMPORT = re.compile(r"(?<![^ \t\n])@([./A-Za-z][^ \t\n]*)")
_BACKTICKS = re.compile(r"(?<!`)(`{1,10}).*?\1", re.DOTALL)


class Import(NamedTuple):
    line: int
    path: str


def claude_imports(text: str) -> list[Import]:
    """Claude Code parses the markdown, and looks only in prose: not in code, HTML or front matter."""
    if "@" not in text:
        return []
    lines = loaded_lines(text)
    source = "\n".join(lines.get(number, "") for number in range(1, max(lines, default=0) + 1)).encode()
    events: Any = pyromark.events_with_range(source.decode())
    runs: list[list[int]] = []  # where each run of plain text starts and ends
    in_code = False
    for event, span in events:
        if not isinstance(event, dict):
            continue
        if "Text" not in event:
            in_code = isinstance(event.get("Start"), dict) and "CodeBlock" in event["Start"]
        elif not in_code and runs and runs[-1][1] == span["start"]:
            runs[-1][1] = span["end"]
        elif not in_code:
            runs.append([span["start"], span["end"]])
    found = []
    number = 1
    counted = 0
    for start, end in runs:
        number += source.count(b"\n", counted, start)
        counted = start
        for written in _CLAUDE_IMPORT.findall(source[start:end].decode()):
            path = written.partition("#")[0].replace("\\ ", " ").rstrip(".,;:!?)")
            if _CLAUDE_PATH.match(path) and path.isprintable():
                found.append(Import(number, path))
    return found


def gemini_imports(text: str) -> list[Import]:
    """Gemini CLI looks everywhere but between backticks. A path runs to the next space, full stop and all."""
    prose = _BACKTICKS.sub(lambda code: re.sub("[^\n]", "`", code[0]), text)
    return [
        Import(number, path)
        for number, line in enumerate(prose.split("\n"), 1)
        for path in _GEMINI_IMPORT.findall(line)
        if path.isprintable()
    ]
