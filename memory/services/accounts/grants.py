"""Giving and removing roles."""

from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import QuerySet

from memory.core.errors import InvalidInput
from memory.models import AgentRecord, Grant, Role, User
from memory.services import access, audit
from memory.services.access import Actor
from memory.services.agents import agent_settings


def given(actor: Actor) -> QuerySet[Grant]:
    access.require_admin(actor)
    return Grant.objects.select_related("user", "group", "agent", "label").order_by("pk")


def give(
    actor: Actor, holder: User | Group, role: Role, *, agent: AgentRecord | None = None, label: str = ""
) -> Grant:
    access.require_admin(actor)
    if agent and label:
        raise InvalidInput("Give a role on an agent or on a label, not on both at once.")
    with transaction.atomic():
        place = {
            "user": holder if isinstance(holder, User) else None,
            "group": holder if isinstance(holder, Group) else None,
            "agent": agent,
            "label": agent_settings.label(label) if label else None,
        }
        # There is no unique constraint, so two requests may each have added a row. Update all of them.
        held = Grant.objects.filter(**place)
        held.update(role=role)
        grant = held.first() or Grant.objects.create(role=role, **place)
        audit.record_role(actor.name, "Gave a role", grant)
    return grant


def withdraw(actor: Actor, grant_id: int) -> None:
    for grant in given(actor).filter(pk=grant_id):
        with transaction.atomic():
            audit.record_role(actor.name, "Took a role away", grant)
            grant.delete()
