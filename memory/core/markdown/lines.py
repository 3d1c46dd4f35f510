"""Tests and conversions for a single line."""

import re

from memory.core.markdown.outline import heading_title

COMMENT = re.compile(r"<!--(.*?)(?:-->|\Z)", re.DOTALL)  # an unclosed comment runs to the end of the text


def has_words(line: str) -> bool:
    """False for a blank line, a rule, a bare fence, and others that are only punctuation."""
    return bool(line.strip(" \t`~-=*_|:+>{}[]();,§"))


def is_fact(line: str) -> bool:
    return has_words(line) and heading_title(line) is None and not line.lstrip().startswith("<!--")


def as_bullet(content: str) -> str:
    """One list item on one line, so that its content cannot open a section of its own."""
    return "- " + " ".join(content.split())
