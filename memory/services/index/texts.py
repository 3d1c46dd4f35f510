"""Storing the texts of a memory's history."""

from django.db import transaction
from django.db.models import QuerySet

from memory.models import MemoryRecord, Text


@transaction.atomic
def delete_memories(memories: QuerySet[MemoryRecord]) -> None:
    """Delete these rows, with their versions and every stored text that only they used."""
    memories.delete()
    Text.objects.filter(uses=None).delete()
