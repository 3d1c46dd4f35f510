"""Remembering the lines that a reviewer turned down."""

from collections.abc import Iterable

from django.db.models import QuerySet

from memory.core.errors import LimitExceeded
from memory.core.markdown.gist import gist, gist_key
from memory.core.markdown.lines import is_fact
from memory.core.text import accept
from memory.models import Action, Rejection, Role
from memory.services import audit, purged_text
from memory.services.access import OpenAgent

REASON_CHARACTERS = 500


def checked_reason(reason: str) -> str:
    if len(reason) > REASON_CHARACTERS:
        raise LimitExceeded(f"A reason is limited to {REASON_CHARACTERS} characters. Shorten it.")
    purged_text.refuse_purged(reason)
    return " ".join(accept(reason, "The reason").split())


def remember(agent: OpenAgent, lines: Iterable[str], reason: str) -> None:
    facts = {gist_key(line): line for line in lines if is_fact(line) and gist(line)}
    Rejection.objects.bulk_create(
        (
            Rejection(agent=agent.record, key=key, text=line, reason=reason, author=agent.actor.name)
            for key, line in facts.items()
        ),
        update_conflicts=True,
        unique_fields=["agent", "key"],
        update_fields=["text", "reason", "author", "created_at"],
    )


def withdraw(agent: OpenAgent, lines: Iterable[str]) -> None:
    """A later approval of a line outweighs its rejection."""
    known = set(agent.record.rejections.values_list("key", flat=True))
    agent.record.rejections.filter(key__in=known.intersection(map(gist_key, lines))).delete()


def of_agent(agent: OpenAgent) -> QuerySet[Rejection]:
    return agent.record.rejections.order_by("-pk")


def forget(agent: OpenAgent, rejection_id: int) -> None:
    agent.require(Role.REVIEWER)
    agent.record.rejections.filter(pk=rejection_id).delete()
    audit.record(agent.actor.name, Action.DECIDE, "Allowed a rejected line again", agent.record)
