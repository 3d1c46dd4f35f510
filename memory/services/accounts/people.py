"""Accounts: invitations, reset links and passwords."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX, make_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from memory.core.errors import AlreadyExists, Conflict, Forbidden, InvalidInput, NotFound, RateLimited
from memory.core.messages import quoted
from memory.core.text import folded
from memory.models import Action, AgentRecord, LoginAttempt, Purpose, Role, SignInLink, User
from memory.services import access, audit, lookups
from memory.services.access import Actor
from memory.services.accounts import grants, signin, sso_expiry

LINK_DAYS = 3
THROTTLE_MINUTES = 15

_TRIES_PER_NAME = 5
_TRIES_PER_ADDRESS = 50


def everyone(actor: Actor) -> QuerySet[User]:
    access.require_admin(actor)
    everybody = User.objects.annotate(is_linked=Exists(_of_the_provider().filter(pk=OuterRef("pk"))))
    return everybody.prefetch_related("groups").order_by("pk")


def invite(
    actor: Actor, username: str, role: Role | None, *, agent: AgentRecord | None = None, label: str = ""
) -> str:
    """Create an account, and return the token of the link with which the person sets a password.

    The role is given on `agent` or `label`, or on all agents if both are omitted.
    """
    access.require_admin(actor)
    user = User(username=User.normalize_username(username.strip()))
    user.set_unusable_password()
    try:
        user.clean_fields()
    except ValidationError:
        raise InvalidInput(
            f"{quoted(username)} cannot be a name. Use letters, digits and @ . + - _"
        ) from None
    with transaction.atomic():
        access.lock_accounts()
        if lookups.person_named(user.username):
            raise AlreadyExists(f"{quoted(username)} has an account already. Issue a reset link instead.")
        user.save()
        audit.record(actor.name, Action.ACCESS, f"Invited {user}", about=[user])
        if role:
            grants.give(actor, user, role, agent=agent, label=label)
        return reset_link(actor, user.pk)


def reset_link(actor: Actor, user_id: int) -> str:
    """Issue a link with which a person sets a new password. This also ends a lockout."""
    user = find(actor, user_id)
    if access.is_owner(user) and user != actor.user:
        audit.record(actor.name, Action.REFUSAL, "Issuing a password link for the owner", about=[user])
        raise Forbidden(
            "Anyone with that link could sign in as the owner, so only the owner may issue it. The owner "
            "can sign in with `wunderland-memory login-link` on the server."
        )
    refuse_password_for(user)
    with transaction.atomic():
        SignInLink.objects.filter(user=user, purpose=Purpose.PASSWORD).delete()
        _forget_tries(user.username)
        audit.record(actor.name, Action.ACCESS, f"Issued a password link for {user}", about=[user])
        return signin.issue(user, Purpose.PASSWORD, timedelta(days=LINK_DAYS), actor.user)


def uses_provider(user: User) -> bool:
    return _of_the_provider().filter(pk=user.pk).exists()


def _of_the_provider() -> QuerySet[User]:
    """The people who can sign in only by single sign-on. Behind a proxy, a password keeps working."""
    if settings.OIDC_ISSUER:
        return User.objects.filter(identities__issuer=settings.OIDC_ISSUER)
    if settings.PROXY_USER_HEADER:
        return User.objects.filter(vouched_until__isnull=False, password__startswith=UNUSABLE_PASSWORD_PREFIX)
    return User.objects.none()


def refuse_password_for(user: User) -> None:
    if uses_provider(user):
        raise Conflict(
            f"{user} uses single sign-on, and a password here would bypass it. Reset the password at the "
            "provider."
        )


def find(actor: Actor, user_id: int) -> User:
    if user := everyone(actor).filter(pk=user_id).first():
        return user
    raise NotFound("There is no such person.")


def set_password_by_link(token: str, password: str) -> User:
    with transaction.atomic():
        user = signin.redeem(token, Purpose.PASSWORD)
        refuse_password_for(user)
        user.set_password(password)
        user.save(update_fields=["password"])
        sso_expiry.release(user)
        _forget_tries(user.username)
        audit.record(user.username, Action.ACCESS, "Set their password by a link", about=[user])
    return user


def vouched_for(username: str) -> User | None:
    """The account that a trusted proxy names, never the owner's. A new account has no role yet."""
    access.owner()  # made first, so that no visitor can take its name
    alike = User.objects.filter(username__iexact=username).order_by("pk")
    user = next((each for each in alike if is_vouched_name(each.username, username)), None)
    if user is None and len(username) <= 150 and username.isprintable():
        user = User.objects.get_or_create(username=username, defaults={"password": make_password(None)})[0]
    return user if user and user.is_active and not access.is_owner(user) else None


def is_vouched_name(own: str, vouched: str) -> bool:
    """Case is ignored only in ASCII. Beyond it, two people's names may fold to one, as ß and ss do."""
    return own.encode().lower() == vouched.encode().lower()


def check_password(username: str, password: str, address: str) -> User:
    """Return the person with this name, in any case, and password. Failed attempts are throttled."""
    known = lookups.person_named(username)
    who = known.username if known else audit.UNKNOWN  # people type passwords into this field
    attempts = LoginAttempt.objects
    # The attempt is counted before the password is checked, so that concurrent ones cannot pass the limit.
    with transaction.atomic():
        access.lock_accounts()
        attempts.filter(created_at__lt=timezone.now() - timedelta(minutes=THROTTLE_MINUTES)).delete()
        is_throttled = (
            attempts.filter(name=_hashed(username)).count() >= _TRIES_PER_NAME
            or attempts.filter(address=address).count() >= _TRIES_PER_ADDRESS
        )
        if not is_throttled:
            attempts.create(name=_hashed(username), address=address)
    if is_throttled:
        audit.count_refusal(who, f"A throttled login from {address}")
        raise RateLimited(
            f"Too many failed tries. Wait {THROTTLE_MINUTES} minutes, or ask an admin for a reset link."
        )
    user = authenticate(username=known.username if known else username, password=password)
    if not isinstance(user, User) or uses_provider(user):
        audit.record(who, Action.REFUSAL, f"A failed login from {address}")
        raise InvalidInput("The name or the password is wrong.")
    _forget_tries(username)
    sso_expiry.release(user)
    return user


def _forget_tries(username: str) -> None:
    LoginAttempt.objects.filter(name=_hashed(username)).delete()


def _hashed(username: str) -> str:
    return signin.hash_token(folded(username))
