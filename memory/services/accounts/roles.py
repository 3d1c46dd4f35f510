"""Giving roles to people and groups, and ending a person's access."""

from django.contrib.auth.models import Group
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.core.errors import Forbidden, InvalidInput
from memory.models import Action, AgentRecord, Grant, Role, SignInLink, Token, User
from memory.services import access, audit
from memory.services.access import Actor
from memory.services.accounts import people
from memory.services.agents import agent_settings


def grants(actor: Actor) -> QuerySet[Grant]:
    access.require_admin(actor)
    return Grant.objects.select_related("user", "group", "agent", "label").order_by("pk")


def groups(actor: Actor) -> QuerySet[Group]:
    access.require_admin(actor)
    return Group.objects.prefetch_related("user_set").order_by("name")


def grant(
    actor: Actor, holder: User | Group, role: Role, *, agent: AgentRecord | None = None, label: str = ""
) -> None:
    access.require_admin(actor)
    if agent and label:
        raise InvalidInput("Give a role on an agent or on a label, not on both at once.")
    given, _ = Grant.objects.update_or_create(
        user=holder if isinstance(holder, User) else None,
        group=holder if isinstance(holder, Group) else None,
        agent=agent,
        label=agent_settings.label(label) if label else None,
        defaults={"role": role},
    )
    audit.record(actor.name, Action.ACCESS, f"Gave a role: {given}", agent)


def withdraw(actor: Actor, grant_id: int) -> None:
    for given in grants(actor).filter(pk=grant_id):
        audit.record(actor.name, Action.ACCESS, f"Took a role away: {given}", given.agent)
        given.delete()


def set_groups(actor: Actor, user_id: int, names: list[str]) -> None:
    user = people.find(actor, user_id)
    if any(len(name) > 150 for name in names):
        raise InvalidInput("A group's name is limited to 150 characters. Shorten it.")
    user.groups.set([Group.objects.get_or_create(name=name)[0] for name in names])
    audit.record(actor.name, Action.ACCESS, f"Set the groups of {user}: {', '.join(names) or 'none'}")


def set_active(actor: Actor, user_id: int, active: bool) -> User:
    """Deactivating ends logins, links and personal tokens for good: reactivating brings none back."""
    user = people.find(actor, user_id)
    if access.is_owner(user):
        raise Forbidden("The owner is always an admin, so that the last admin can never be removed.")
    with transaction.atomic():
        User.objects.filter(pk=user.pk).update(is_active=active)
        if not active:
            Token.objects.filter(user=user, revoked_at=None).update(revoked_at=timezone.now())
            SignInLink.objects.filter(user=user).delete()
            logins = [
                each.pk
                for each in Session.objects.all()
                if each.get_decoded().get("_auth_user_id") == str(user.pk)
            ]
            Session.objects.filter(pk__in=logins).delete()
        audit.record(actor.name, Action.ACCESS, f"{'Reactivated' if active else 'Deactivated'} {user}")
    return user
