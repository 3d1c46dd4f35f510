"""Putting people in groups, and ending a person's access."""

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import Group
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.core.errors import Conflict, Forbidden, InvalidInput
from memory.core.text import folded
from memory.models import Action, SignInLink, Token, User
from memory.services import access, audit
from memory.services.access import Actor
from memory.services.accounts import people

GROUP_NAME_CHARACTERS = 150


def groups(actor: Actor) -> QuerySet[Group]:
    access.require_admin(actor)
    return Group.objects.prefetch_related("user_set").order_by("name")


def set_groups(actor: Actor, user_id: int, names: list[str]) -> None:
    user = people.find(actor, user_id)
    if any(len(name) > GROUP_NAME_CHARACTERS for name in names):
        raise InvalidInput(f"A group's name is limited to {GROUP_NAME_CHARACTERS} characters. Shorten it.")
    with transaction.atomic():
        chosen = groups_named(names)
        if provided := [group.name for group in user.provided_groups.all() if group not in chosen]:
            raise Conflict(
                f"Single sign-on puts {user} in {', '.join(provided)}, and would put them back. Remove them "
                "from the group at the provider, or deactivate them here."
            )
        user.groups.set(chosen)
        detail = f"Set the groups of {user}: {', '.join(map(str, chosen)) or 'none'}"
        audit.record(actor.name, Action.ACCESS, detail, about=[user], through=chosen)


def edit_groups(actor: Actor, user_id: int, shown: list[str], wanted: list[str]) -> None:
    """Set a person's groups, keeping what another admin has changed since they were `shown`."""
    now = [group.name for group in people.find(actor, user_id).groups.all()]
    added = [name for name in wanted if name not in shown]
    removed = set(shown) - set(wanted)
    set_groups(actor, user_id, [name for name in now if name not in removed] + added)


def groups_named(names: list[str]) -> list[Group]:
    """The groups with these names, ignoring case. Those that do not exist are created."""
    exact = {group.name: group for group in Group.objects.order_by("-pk")}
    alike = {folded(name): group for name, group in exact.items()}  # the oldest wins
    for name in names:
        if folded(name) not in alike:
            alike[folded(name)] = Group.objects.get_or_create(name=name)[0]
    return list(dict.fromkeys(exact.get(name) or alike[folded(name)] for name in names))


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
            for login in Session.objects.all():
                if login.get_decoded().get(SESSION_KEY) == str(user.pk):
                    login.delete()
        detail = f"{'Reactivated' if active else 'Deactivated'} {user}"
        audit.record(actor.name, Action.ACCESS, detail, about=[user])
    return user
