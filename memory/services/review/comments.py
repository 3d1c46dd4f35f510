"""Threads on a line or a proposal."""

from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from memory.core.errors import InvalidInput, NotFound
from memory.core.markdown.gist import gist
from memory.core.text import accept, split_lines
from memory.models import Proposal, Role, Thread
from memory.services import purged_text
from memory.services.access import OpenAgent

COMMENT_CHARACTERS = 4_000


@dataclass(frozen=True)
class Placed:
    thread: Thread
    number: int | None  # the current line number. None if the line is gone, or the thread is on a proposal


def threads(agent: OpenAgent, proposal: Proposal | None = None) -> list[Placed]:
    """The threads on one proposal, or else those on lines. Open ones come first."""
    lines = [] if agent.snapshot.error else split_lines(agent.snapshot.text)
    found = list(
        agent.memory.threads.filter(proposal=proposal)
        .prefetch_related("comments")
        .order_by("resolved_by", "pk")[:200]
    )
    numbers = {gist(line): number for number, line in reversed(list(enumerate(lines, 1)))} if found else {}
    return [Placed(thread, numbers.get(gist(thread.line)) if thread.line else None) for thread in found]


def start(agent: OpenAgent, text: str, *, line: str = "", proposal: Proposal | None = None) -> Thread:
    agent.require(Role.EDITOR)
    line = accept(line, "The line")
    if proposal is None and (not gist(line) or gist(line) not in map(gist, split_lines(agent.snapshot.text))):
        raise InvalidInput("That line is not in the saved memory. Save it first, or choose another.")
    with transaction.atomic():
        thread = agent.memory.threads.create(proposal=proposal, line=line)
        return reply(agent, thread.pk, text)


def reply(agent: OpenAgent, thread_id: int, text: str) -> Thread:
    """A reply opens a resolved thread again."""
    agent.require(Role.EDITOR)
    text = accept(text, "The comment").strip()
    if not 0 < len(text) <= COMMENT_CHARACTERS:
        raise InvalidInput(f"A comment must have from 1 to {COMMENT_CHARACTERS:,} characters.")
    purged_text.refuse_purged(text)
    thread = _find(agent, thread_id)
    thread.comments.create(author=agent.actor.name, text=text)
    thread.last_author = agent.actor.name
    thread.updated_at = timezone.now()
    thread.resolved_by = ""
    thread.save()
    return thread


def resolve(agent: OpenAgent, thread_id: int) -> Thread:
    agent.require(Role.EDITOR)
    thread = _find(agent, thread_id)
    thread.resolved_by = agent.actor.name
    thread.save(update_fields=["resolved_by"])
    return thread


def _find(agent: OpenAgent, thread_id: int) -> Thread:
    if thread := agent.memory.threads.filter(pk=thread_id).first():
        return thread
    raise NotFound("There is no such thread.")
