"""The marker that pins a line."""

import regex

PIN = "<!-- pinned -->"

_TRAILING_PINS = regex.compile(rf"(?r)\s*+(?:{regex.escape(PIN)}\s*+)++")  # matched from the end


def is_pinned(line: str) -> bool:
    return line.rstrip().endswith(PIN) and not line.lstrip().startswith(("```", "~~~"))


def unpinned(line: str) -> str:
    pins = PIN in line and _TRAILING_PINS.match(line)
    return line[: pins.start()] if pins else line
