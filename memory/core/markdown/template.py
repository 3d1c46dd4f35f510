"""The text that a new memory starts from."""

from memory.core.markdown.outline import Section, append_block, outline
from memory.core.text import split_lines

DEFAULT_TEMPLATE = """\
## User Preferences
<!-- Agent will fill in learned preferences -->

## Current Project
<!-- Context about what the user is working on -->

## Key Facts
<!-- Important information to remember across sessions -->
"""


def missing_sections(text: str, template: str) -> list[Section]:
    """The sections of `template` that `text` has no heading for."""
    present = {section.title.casefold() for section in outline(split_lines(text)).sections}
    wanted = outline(split_lines(template)).sections
    return [section for section in wanted if section.title and section.title.casefold() not in present]


def with_missing_sections(text: str, template: str) -> str:
    lines = split_lines(template)
    blocks = ["\n".join(lines[s.start : s.end]).rstrip() for s in missing_sections(text, template)]
    return append_block(text, "\n\n".join(blocks)) if blocks else text
