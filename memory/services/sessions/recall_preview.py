"""Explains which lines a message brings into a prompt, for the preview."""

from dataclasses import dataclass

from memory.core.prompt.assembly import Prompt
from memory.core.prompt.cut import Cut
from memory.core.prompt.selection import CONTEXT, FROM_THE_TOP
from memory.core.recall.ranking import FAINT
from memory.core.text import split_lines

_FILLERS = (FROM_THE_TOP, FAINT)


@dataclass(frozen=True)
class Brought:
    number: int
    line: str
    reason: str
    memory: str  # the title of the memory that it is in, if that is not the page's


@dataclass(frozen=True)
class RecallPreview:
    lines: list[Brought]  # the matches first, the best at the top
    matches: int  # how many of those lines match the message
    without_room: int  # matches that do not arrive
    fillers: int  # lines that arrive only because room was left
    uses_meaning: bool


def recall_preview(prompt: Prompt, text: str) -> RecallPreview | None:
    """None if the message recalled no lines, from `text` or from another memory within the same limit."""
    beside = prompt.division.rows[:-1] if prompt.division else []
    memories = [("", text, prompt.persistent), *((part.title, part.text, cut) for part, cut in beside)]
    choices = [cut.choice for _, _, cut in memories if cut.choice]
    if not choices:
        return None
    matches: list[Brought] = []
    others: list[Brought] = []
    for title, written, cut in memories:
        if cut.choice:
            lines = dict(enumerate(split_lines(written), 1)) | dict(cut.choice.excerpts)
            matched = dict(cut.choice.matches)
            for number, reason in brought(cut).items():
                (matches if number in matched else others).append(
                    Brought(number, lines[number], reason, title)
                )
    return RecallPreview(
        lines=[*matches, *others],
        matches=len(matches),
        without_room=sum(choice.match_count - len(choice.matches) for choice in choices),
        fillers=sum(reason in _FILLERS for choice in choices for _, reason in choice.reasons),
        uses_meaning=any(choice.uses_meaning for choice in choices),
    )


def brought(cut: Cut) -> dict[int, str]:
    """The lines that a message brought, by number, each with its reason. The matches come first."""
    if not cut.choice:
        return {}
    reasons = dict(cut.choice.matches)
    standing = set(cut.split.standing_lines if cut.split else ())
    for number, reason in cut.choice.reasons:
        if number not in standing and reason not in (CONTEXT, *_FILLERS):
            reasons.setdefault(number, reason)
    return reasons
