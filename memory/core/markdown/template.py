"""The text that a new memory starts from."""

from collections import defaultdict

from memory.core.markdown.outline import ROOT, Outline, Section, outline
from memory.core.markdown.sections import Insertions

DEFAULT_TEMPLATE = """\
## User Preferences
<!-- Agent will fill in learned preferences -->

## Current Project
<!-- Context about what the user is working on -->

## Key Facts
<!-- Important information to remember across sessions -->
"""


def missing_sections(text: str, template: str) -> list[Section]:
    """The sections of `template` whose headings `text` lacks, or has only under a different parent."""
    wanted = outline(template)
    found = _counterparts(outline(text), wanted)
    return [section for section in wanted.sections if section.title and section.start not in found]


def with_missing_sections(text: str, template: str) -> str:
    shape = outline(text)
    wanted = outline(template)
    found = _counterparts(shape, wanted)
    insertions = Insertions(shape)
    for section in missing_sections(text, template):
        parent = next((found[each] for each in wanted.ancestors(section.start) if each in found), ROOT)
        block = "\n".join(wanted.lines[section.start : section.end])
        insertions.add_section(parent, block.rstrip().split("\n"))
    return insertions.text()


def _counterparts(shape: Outline, template: Outline) -> dict[int, int]:
    """Maps each of the template's headings to the same heading in the text, if the text has it."""
    by_title = defaultdict(list)
    for index in shape.levels:
        by_title[shape.title(index).casefold()].append(index)
    found: dict[int, int] = {}
    for heading in template.levels:
        parent = template.parents[heading]
        candidates = by_title[template.title(heading).casefold()]
        if parent in found:
            candidates = [index for index in candidates if found[parent] in shape.ancestors(index)]
        elif parent != ROOT:  # the text may have the section without the template's title above it
            candidates = [index for index in candidates if shape.levels.get(shape.parents[index], 1) == 1]
        if candidates:
            found[heading] = candidates[0]
    return found
