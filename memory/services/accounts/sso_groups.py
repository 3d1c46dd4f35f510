"""Keeps a person's groups in step with single sign-on. Groups that only an admin gave are left alone."""

from collections.abc import Iterable
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import Group
from django.db import transaction
from django.utils import timezone

from memory.core.errors import InvalidInput
from memory.core.messages import quoted
from memory.core.text import folded
from memory.models import Action, User
from memory.services import access, audit
from memory.services.accounts import roles

AUTHOR = "single sign-on"  # in the audit log. No invited name has a space

_CONFIRMED_ANEW_AFTER = timedelta(minutes=10)  # a proxy names the groups in every request


def follow(user: User, theirs: Iterable[str]) -> None:
    """Put the person in the groups that the provider names, and remove them from its other groups."""
    if access.is_owner(user):
        return
    names = ours(theirs)
    held = {folded(group.name) for group in user.provided_groups.all()}
    confirmed = user.groups_confirmed_at
    is_recent = confirmed is not None and timezone.now() - confirmed < _CONFIRMED_ANEW_AFTER
    if held == set(map(folded, names)) and is_recent:
        return
    with transaction.atomic():
        # Updating the row first also locks it against the person's concurrent requests.
        User.objects.filter(pk=user.pk).update(groups_confirmed_at=timezone.now())
        _replace(user, roles.groups_named(names), "as the provider says")


def withdraw(user: User, why: str) -> None:
    with transaction.atomic():
        User.objects.filter(pk=user.pk).update(groups_confirmed_at=None)
        _replace(user, [], why)


def drop_unconfirmed() -> None:
    """Remove the groups that the provider has not confirmed for `GROUP_DAYS`."""
    too_old = timezone.now() - timedelta(days=settings.GROUP_DAYS)
    for user in User.objects.filter(groups_confirmed_at__lt=too_old):
        withdraw(user, "until they sign in again")


def mapping() -> list[tuple[str, str]]:
    """WUNDERLAND_GROUP_MAP as (provider's name, our name). An LDAP name may have commas and equals signs."""
    pairs = []
    for entry in filter(str.strip, settings.GROUP_MAP.split(";")):
        theirs, _, our_name = map(str.strip, entry.rpartition("="))
        if not theirs or not _is_valid_name(our_name):
            raise InvalidInput(
                f"WUNDERLAND_GROUP_MAP cannot have {quoted(entry)}. Write THEIRS=OURS, with semicolons "
                f"between pairs. OURS has no comma, and at most {roles.GROUP_NAME_CHARACTERS} characters."
            )
        pairs.append((theirs, our_name))
    return pairs


def ours(theirs: Iterable[str]) -> list[str]:
    """Our names for the provider's groups."""
    named = set(theirs)
    if pairs := mapping():
        return [our_name for name, our_name in pairs if name in named]
    return sorted(filter(_is_valid_name, named))


def _is_valid_name(name: str) -> bool:
    """Whether it is a valid group name. Commas are refused, since the People page separates by them."""
    fits = 0 < len(name) <= roles.GROUP_NAME_CHARACTERS
    return fits and name.isprintable() and name == name.strip() and "," not in name


def _replace(user: User, groups: list[Group], why: str) -> None:
    before = list(user.provided_groups.all())
    joined = [group for group in groups if group not in before]
    left = [group for group in before if group not in groups]
    user.provided_groups.set(groups)
    user.groups.add(*joined)
    user.groups.remove(*left)
    for changed, what in ((joined, f"Put {user} in"), (left, f"Took {user} out of")):
        if changed:
            detail = f"{what} {', '.join(sorted(map(str, changed)))}, {why}"
            audit.record(AUTHOR, Action.ACCESS, detail, about=[user], through=changed)
