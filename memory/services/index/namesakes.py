"""An agent that is created in the place of an absent one gets its row, but no access that the old one had.

Only creating does this. A folder that comes back by itself is the same agent, whatever it now holds.
"""

from django.db import transaction
from django.utils import timezone

from memory.models import Action, AgentRecord, Caller, Grant
from memory.services import audit

_WHY = "since a new agent has the name"


@transaction.atomic
def end_access(record: AgentRecord, person: str) -> None:
    """Its labels go too, because roles reach an agent through them."""
    if count := record.access_tokens.filter(revoked_at=None).update(revoked_at=timezone.now()):
        audit.record(person, Action.TOKEN, f"Revoked its tokens ({count}), {_WHY}", record)
    Caller.objects.filter(memory__agent=record).delete()
    for grant in Grant.objects.filter(agent=record):
        audit.record_role(person, f"Took a role away, {_WHY}", grant)
        grant.delete()
    if labels := list(record.labels.all()):
        detail = f"Took its labels away, {_WHY}: {', '.join(map(str, labels))}"
        audit.record(person, Action.ACCESS, detail, record, about=labels)
        record.labels.clear()
    if record.owner_id:
        record.owner = None
        record.save(update_fields=["owner"])
