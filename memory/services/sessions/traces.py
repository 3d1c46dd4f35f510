"""The answers of "Why did it forget?", and how a phrase is matched."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db.models import TextChoices

from memory.core.errors import InvalidInput
from memory.core.prompt.parts import MemoryPart
from memory.core.text import folded, printable, split_lines
from memory.models import Activity, Line, Proposal, Rejection, Thread, Version
from memory.services.access import OpenAgent

_OPENING = "\"'`“”„‘’«»「『([*¿¡ "
_CLOSING = "\"'`“”‘’«»」』)]*.,;:!?。、 "
_STANDS_ALONE = re.compile(r"\s*(?:$|[#|])")
_STARTS_AN_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")

Matcher = Callable[[str], bool]


class Fate(TextChoices):
    DELIVERED = "delivered", "In the prompt"
    SHARED = "shared", "In the shared memory"
    DETACHED = "detached", "Not attached"
    INSTRUCTIONS = "instructions", "In its instructions"
    NOT_INJECTED = "not_injected", "Not in the prompt"
    CHOSEN = "chosen", "In the last prompt"
    NOT_CHOSEN = "not_chosen", "Not recalled"
    EXPIRED = "expired", "Expired"
    IGNORED = "ignored", "Skipped by the runtime"
    BELOW_CUT = "below_cut", "Left out"
    REMOVED = "removed", "Removed"
    WAS_THERE = "was_there", "No longer there"
    HELD = "held", "Held for review"
    PROPOSED = "proposed", "Only proposed"
    REJECTED = "rejected", "Rejected"
    DROPPED = "dropped", "Kept out by a pin"
    IN_BUFFER = "in_buffer", "In the buffer"
    LEFT_BUFFER = "left_buffer", "Gone from the buffer"


@dataclass(frozen=True)
class Trace:
    """What became of one line or item."""

    fate: Fate
    text: str
    agent: OpenAgent | None = None  # at the memory that this is about
    number: int = 0  # of the line
    version: Version | None = None  # the version since which the line has been left out or removed
    line: Line | None = None
    entry: Activity | None = None
    proposal: Proposal | None = None
    rejection: Rejection | None = None
    thread: Thread | None = None
    session: str = ""
    served_at: datetime | None = None
    part: MemoryPart | None = None  # if the line is in a read-only memory of the prompt
    place: str = ""  # the title of the instructions that have it
    pushed_out_by: tuple[str, ...] = ()  # the shared memories without which it would fit


@dataclass(frozen=True)
class Phrase:
    plain: str
    stems: list[str]

    @classmethod
    def of(cls, typed: str) -> "Phrase":
        plain = _bare(_plain(printable(typed)))
        if not plain:
            raise InvalidInput("Type a word or a phrase that the agent should know.")
        # Drop each word's ending, so that "allergy" finds "allergic".
        words = map(_bare, plain.split())
        return cls(plain, [word[: max(4, len(word) - 2)] if word.isalpha() else word for word in words])

    @property
    def searched(self) -> list[str]:
        """The stems to search the database for, up to any apostrophe, since the stored one may be curly."""
        return [stem.partition("'")[0] for stem in self.stems[:10]]

    def is_in(self, text: str) -> bool:
        return self.plain in _plain(text)

    def has_its_words_in(self, text: str) -> bool:
        plain = _plain(text)
        return all(stem in plain for stem in self.stems)


def matching_lines(text: str, matches: Matcher) -> Iterator[tuple[int, str]]:
    """Each line that matches, with its number. A sentence that is wrapped counts as its first line."""
    blocks: list[list[tuple[int, str]]] = []
    may_continue = False
    for number, line in enumerate(split_lines(text), 1):
        stands_alone = _STANDS_ALONE.match(line)
        if stands_alone or not may_continue or _STARTS_AN_ITEM.match(line):
            blocks.append([])
        blocks[-1].append((number, line))
        may_continue = not stands_alone
    for block in blocks:
        if found := [(number, line) for number, line in block if matches(line)]:
            yield from found
        elif len(block) > 1 and matches(joined := " ".join(line.strip() for _, line in block)):
            yield block[0][0], joined


def _bare(text: str) -> str:
    """The text without surrounding quotes or closing punctuation. The signs in C#, .env and -5 are kept."""
    return text.lstrip(_OPENING).rstrip(_CLOSING) or text


def _plain(text: str) -> str:
    return " ".join(folded(text).replace("’", "'").split())
