"""The rows of an agent's users. Nothing is stored for one who has only been looked up."""

from django.db import transaction
from django.db.models import QuerySet

from memory.core.store.location import Location
from memory.core.text import unaccented
from memory.models import AgentRecord, EndUser, MemoryRecord
from memory.services.index import summary

_NO_ROW = 0  # a primary key that is never assigned, so that queries by it match nothing


def stand_in(record: AgentRecord, location: Location) -> MemoryRecord:
    """A placeholder row for a user who has nothing stored yet. It is never saved."""
    user = EndUser(pk=_NO_ROW, agent=record, name=location.user or "")
    return MemoryRecord(pk=_NO_ROW, agent=record, name=location.memory, end_user=user)


def is_stand_in(memory: MemoryRecord) -> bool:
    return memory.pk == _NO_ROW


@transaction.atomic
def remove(record: AgentRecord, users: QuerySet[EndUser]) -> None:
    """Delete the users and all their rows, and update the agent's totals."""
    locked = AgentRecord.objects.select_for_update().get(pk=record.pk)
    ids = list(users.values_list("pk", flat=True))
    MemoryRecord.objects.filter(end_user__in=ids).delete()
    EndUser.objects.filter(pk__in=ids).delete()
    locked.refresh_from_db()  # its latest version may have been deleted with them
    locked.user_count -= len(ids)
    summary.sum_up(locked)
    locked.save()
    heads = locked.memories.filter(head__isnull=False).order_by("-head").values("head")[:1]
    AgentRecord.objects.filter(pk=record.pk, latest=None).update(latest=heads)


@transaction.atomic
def add(record: AgentRecord, location: Location) -> MemoryRecord:
    """Get or create the rows of a user and their memory."""
    locked = AgentRecord.objects.select_for_update().get(pk=record.pk)
    if memory := locked.memories.filter(name=location.memory).first():
        return memory
    name = location.user or ""
    user = locked.end_users.create(name=name, search_text=unaccented(name))
    locked.user_count += 1
    locked.save(update_fields=["user_count"])
    if locked.user_count == 1:  # the findings of the agent's own memory depend on whether it has users
        summary.mark_stale(locked.own_memories)
    return locked.memories.create(name=location.memory, end_user=user)
