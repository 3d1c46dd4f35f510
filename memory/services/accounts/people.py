"""Accounts: invitations, reset links and passwords."""

from datetime import timedelta

from django.contrib.auth import authenticate
from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.core.errors import AlreadyExists, InvalidInput, NotFound, RateLimited
from memory.core.messages import quoted
from memory.models import Action, Grant, LoginAttempt, Purpose, Role, SignInLink, User
from memory.services import access, audit
from memory.services.access import Actor
from memory.services.accounts import signin

LINK_DAYS = 3
THROTTLE_MINUTES = 15

_TRIES_PER_NAME = 5
_TRIES_PER_ADDRESS = 50


def everyone(actor: Actor) -> QuerySet[User]:
    access.require_admin(actor)
    return User.objects.prefetch_related("groups", "grants__agent", "grants__label").order_by("pk")


def invite(actor: Actor, username: str, role: Role | None) -> str:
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
    if role:
        Grant.objects.create(user=user, role=role)
    audit.record(actor.name, Action.ACCESS, f"Invited {user} as {role.label if role else 'nothing yet'}")
    return reset_link(actor, user.pk)


def reset_link(actor: Actor, user_id: int) -> str:
    user = find(actor, user_id)
    SignInLink.objects.filter(user=user, purpose=Purpose.PASSWORD).delete()
    audit.record(actor.name, Action.ACCESS, f"Issued a password link for {user}")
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


def vouched_for(username: str) -> User | None:
    """The person that a trusted proxy names, who is never the owner. A newcomer has no role yet."""
    access.owner()  # made first, so that no visitor can take its name
    user = User.objects.filter(username__iexact=username).first()
    if user is None and len(username) <= 150 and username.isprintable():
        user = User.objects.get_or_create(username=username, defaults={"password": make_password(None)})[0]
    return user if user and user.is_active and not access.is_owner(user) else None


def check_password(username: str, password: str, address: str) -> User:
    """Each try is counted before it is checked, so that many at once cannot slip through."""
    name = signin.hash_token(username.casefold())  # hashed, since people type passwords into this field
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
        known = User.objects.filter(username=username).exists()
        audit.record(username if known else "unknown", Action.REFUSAL, f"A failed login from {address}")
        raise InvalidInput("The name or the password is wrong.")
    attempts.filter(name=name).delete()
    return user
