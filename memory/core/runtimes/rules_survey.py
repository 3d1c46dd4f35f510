"""What a look at a checkout found: its rules files, what git has of each, and what each client loads.

It holds no text. The machine with the checkout makes it, and sends it to the server with the agent's profile.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from memory.core.messages import shorten
from memory.core.text import printable

MOST_FILES = 100
MOST_ENTRIES = 200  # for each client

_HEX = re.compile("[0-9a-f]{0,64}")


class Client(NamedTuple):
    title: str
    release: str
    was_run: bool  # whether `make clients` checks this against the requests that it sends
    summary: str


CLIENTS = {
    "claude-code": Client(
        "Claude Code",
        "2.1.358",
        was_run=True,
        summary=(
            "Claude Code follows imports and leaves nothing out. It reads AGENTS.md only if there is no "
            "CLAUDE.md."
        ),
    ),
    "codex": Client(
        "Codex",
        "0.177.3",
        was_run=True,
        summary="Codex does not follow imports, and has one limit for all of the project's files together.",
    ),
    "gemini": Client(
        "Gemini CLI",
        "0.61.0",
        was_run=False,
        summary=(
            "In a folder that you trust, Gemini CLI follows imports within the repository and leaves "
            "nothing out."
        ),
    ),
}


class Fate(StrEnum):
    LOADED = "loaded"  # in each session that starts at the top of the checkout
    CUT = "cut"
    CONDITIONAL = "conditional"
    NOT_LOADED = "not_loaded"


@dataclass(frozen=True)
class Entry:
    """One file in the list of what a client loads."""

    name: str  # from the top of the checkout, or from `~`
    depth: int  # how many imports lead to it
    fate: Fate
    note: str
    tokens: int | None  # of what the model gets. None if we did not read the file
    memory: str  # its name among the agent's files. Empty if it is only named


@dataclass(frozen=True)
class Load:
    """What one client loads, in its order."""

    client_name: str
    entries: tuple[Entry, ...]

    @property
    def client(self) -> Client:
        return CLIENTS[self.client_name]

    @property
    def tokens(self) -> int:
        """At the start of a session."""
        return sum(entry.tokens or 0 for entry in self.entries if entry.fate in (Fate.LOADED, Fate.CUT))


@dataclass(frozen=True)
class Surveyed:
    """One rules file."""

    digest: str = ""  # of its text in the commit that is checked out. Empty if that lacks the file
    commit: str = ""  # the last that changed it
    author: str = ""
    committed_at: int = 0  # in seconds
    codex_room: int | None = None  # how many of its bytes Codex takes. None if Codex does not read it
    conditional: bool = False  # whether none of the clients loads it at the start of a session
    crlf: bool = False  # whether it is committed with those line ends
    merging: bool = False  # whether an unfinished merge, rebase, cherry-pick or revert has changed it


@dataclass(frozen=True)
class Survey:
    files: Mapping[str, Surveyed] = field(default_factory=dict)  # by their names as the agent's memories
    loads: tuple[Load, ...] = ()
    folder: str = ""  # the agent's folder within the checkout, with a final slash. Empty at the top
    estimated: bool = False  # whether the token counts are estimates
    example: bool = False  # of the example project, which has no checkout

    @property
    def loads_with_files(self) -> list[Load]:
        return [load for load in self.loads if load.entries]

    @classmethod
    def load(cls, given: Any) -> "Survey":
        """From JSON. Raises `ValueError`, `TypeError`, `LookupError` or `AttributeError` if malformed."""
        if len(given["files"]) > MOST_FILES or len(given["loads"]) > len(CLIENTS):
            raise ValueError("too long")
        files = {
            _text(name): Surveyed(
                _hex(each["digest"]),
                _hex(each["commit"]),
                _text(each["author"], 200),
                _count(each["committed_at"]) or 0,
                _count(each["codex_room"]),
                bool(each["conditional"]),
                bool(each.get("crlf")),
                bool(each.get("merging")),
            )
            for name, each in given["files"].items()
        }
        loads = []
        for load in given["loads"]:
            if load["client_name"] not in CLIENTS:
                raise ValueError("an unknown client")
            entries = tuple(
                Entry(
                    _text(each["name"]),
                    min(_count(each["depth"]) or 0, 5),
                    Fate(each["fate"]),
                    _text(each["note"]),
                    _count(each["tokens"]),
                    each["memory"] if each["memory"] in files else "",
                )
                for each in load["entries"][:MOST_ENTRIES]
            )
            loads.append(Load(load["client_name"], entries))
        return cls(
            files, tuple(loads), _text(given["folder"]), bool(given["estimated"]), bool(given.get("example"))
        )


def _text(value: str, most: int = 1_000) -> str:
    return shorten(printable(value), most)


def _hex(value: str) -> str:
    if not _HEX.fullmatch(value):
        raise ValueError(value)
    return value


def _count(value: object) -> int | None:
    if value is None or (type(value) is int and 0 <= value < 10**12):
        return value
    raise ValueError(value)
