"""Formats counts and users' input for messages."""

from pathlib import Path

from memory.core.text import printable


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def quoted(value: object) -> str:
    """A caller's input, shortened and in quotes."""
    return f"“{shorten(printable(str(value)), 80)}”"


def short_path(path: Path) -> str:
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)
