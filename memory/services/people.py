"""Accounts: invitations, reset links and passwords."""

from datetime import timedelta

from django.contrib.auth import authenticate
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.core.errors import AlreadyExists, InvalidInput, NotFound, RateLimited
from memory.core.text import quoted
from memory.models import LoginAttempt, Purpose, SignInLink, User
from memory.services import access, signin
from memory.services.access import Actor

LINK_DAYS = 3
THROTTLE_MINUTES = 15

_TRIES_PER_NAME = 5
_TRIES_PER_ADDRESS = 50


def everyone(actor: Actor) -> QuerySet[User]:
    access.require_admin(actor)
    return User.objects.order_by("pk")


def has_teammates() -> bool:
    """Whether more than one account can sign in. An open invitation is not yet one."""
    others = User.objects.filter(is_active=True).exclude(pk=signin.owner().pk)
    return others.exclude(last_login=None).exists()


def invite(actor: Actor, username: str) -> str:
    """Make an account, and return the token of the link with which its person sets a password."""
    access.require_admin(actor)
    user = User(username=User.normalize_username(username.strip()))
    user.set_unusable_password()
    try:
        user.clean_fields()
    except ValidationError:
        raise InvalidInput(
            f"{quoted(username)} cannot be a name. Use letters, digits and @ . + - _"
        ) from None
    if User.objects.filter(username__iexact=user.username).exists():
        raise AlreadyExists(f"{quoted(username)} has an account already. Issue a reset link instead.")
    user.save()
    return reset_link(actor, user.pk)


def reset_link(actor: Actor, user_id: int) -> str:
    user = find(actor, user_id)
    SignInLink.objects.filter(user=user, purpose=Purpose.PASSWORD).delete()
    return signin.issue(user, Purpose.PASSWORD, timedelta(days=LINK_DAYS))


def find(actor: Actor, user_id: int) -> User:
    if user := everyone(actor).filter(pk=user_id).first():
        return user
    raise NotFound("There is no such person.")


def set_password_by_link(token: str, password: str) -> User:
    with transaction.atomic():
        user = signin.redeem(token, Purpose.PASSWORD)
        user.set_password(password)
        user.save(update_fields=["password"])
    return user


def check_password(username: str, password: str, address: str) -> User:
    """Each try is counted before it is checked, so that many at once cannot slip through."""
    name = signin.hash_token(username.casefold())  # people type passwords into this field
    with transaction.atomic():
        LoginAttempt.objects.filter(
            created_at__lt=timezone.now() - timedelta(minutes=THROTTLE_MINUTES)
        ).delete()
        attempts = LoginAttempt.objects
        if (
            attempts.filter(name=name).count() >= _TRIES_PER_NAME
            or attempts.filter(address=address).count() >= _TRIES_PER_ADDRESS
        ):
            raise RateLimited(
                f"Too many failed tries. Wait {THROTTLE_MINUTES} minutes, or ask an admin for a reset link."
            )
        attempts.create(name=name, address=address)
    user = authenticate(username=username, password=password)
    if not isinstance(user, User):
        raise InvalidInput("The name or the password is wrong.")
    attempts.filter(name=name).delete()
    return user
