"""Stores what a caller has seen. Its copies of the memory are kept as deltas from one stored text."""

from typing import Any

from memory.core.deltas import Delta
from memory.core.errors import NotFound
from memory.core.tools.seen import Seen
from memory.models import Caller, Text
from memory.services.access import OpenAgent

_BASE = "base"
_TEXTS = ("text", "made_from", "unedited")  # the keys of a copy that hold text


def packed(agent: OpenAgent, seen: Seen) -> dict[str, Any]:
    """The value for `Caller.seen`."""
    stored = seen.dump()
    head = agent.memory.head
    if head and head.stored_text_id and seen.copies:
        base = _content(agent, head.stored_text_id)
        for copy in stored["copies"]:
            for name in _TEXTS:
                if copy[name] and (delta := Delta.between(base, copy[name])).is_worth_it(len(copy[name])):
                    copy[name] = {"text": delta.lines, "runs": delta.runs}
                    stored[_BASE] = head.stored_text_id
    return stored


def unpacked(agent: OpenAgent, stored: dict[str, Any]) -> Seen:
    """The reverse of `packed`."""
    if _BASE not in stored:
        return Seen.load(stored)
    try:
        base = _content(agent, stored[_BASE])
    except NotFound:  # the base was pruned during the call that saved these deltas
        return Seen.load(stored | {"copies": []})
    copies = []
    for copy in stored["copies"]:
        parts = {name: copy[name] for name in _TEXTS if isinstance(copy.get(name), dict)}
        copies.append(
            copy | {name: Delta(part["text"], part["runs"]).text_from(base) for name, part in parts.items()}
        )
    return Seen.load(stored | {"copies": copies})


def bases(memory: int) -> set[int]:
    """The primary keys of the texts on which the deltas of a memory's callers are based."""
    callers = Caller.objects.filter(memory=memory, seen__has_key=_BASE)
    return set(callers.values_list(f"seen__{_BASE}", flat=True))


def _content(agent: OpenAgent, key: int) -> str:
    """A stored text. Usually it is the file's current text, which needs no query."""
    head, snapshot = agent.memory.head, agent.snapshot
    if head and head.stored_text_id == key and not snapshot.error and head.text_id == snapshot.version:
        return snapshot.text
    return Text.objects.filter(memory=agent.memory).contents([key])[key]
