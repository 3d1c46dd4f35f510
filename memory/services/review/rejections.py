"""The lines that reviewers rejected or reverted, and their reasons. `services.decisions` records them."""

from django.db.models import QuerySet

from memory.core.errors import LimitExceeded
from memory.core.text import accept
from memory.models import Action, Rejection, Role
from memory.services import audit, decisions_file, purged_text
from memory.services.access import OpenAgent

REASON_CHARACTERS = 500


def checked_reason(reason: str) -> str:
    if len(reason) > REASON_CHARACTERS:
        raise LimitExceeded(f"A reason is limited to {REASON_CHARACTERS} characters. Shorten it.")
    purged_text.refuse_purged(reason)
    return " ".join(accept(reason, "The reason").split())


def of_agent(agent: OpenAgent) -> QuerySet[Rejection]:
    return agent.memory.rejections.order_by("-pk")


def forget(agent: OpenAgent, rejection_id: int) -> None:
    agent.require(Role.REVIEWER)
    deleted, _ = agent.memory.rejections.filter(pk=rejection_id).delete()
    if deleted:
        audit.record(agent.actor.name, Action.DECIDE, "Allowed a rejected line again", agent.memory)
        decisions_file.refresh()
