"""Creates and links the accounts of people who sign in through OpenID Connect."""

import re
from itertools import chain, count

from django.contrib.auth.hashers import make_password
from django.db import transaction

from memory.core.errors import Conflict, Forbidden
from memory.core.text import folded
from memory.models import Action, Identity, SignInLink, User
from memory.services import access, audit
from memory.services.accounts import sso_admission, sso_expiry, sso_groups
from memory.services.accounts.sso_admission import Claims

_NOT_IN_A_NAME = re.compile(r"[^\w.@+-]+")
_LONGEST_NAME = 140  # leaves room for a number


def sign_in(claims: Claims) -> User:
    """The account for this issuer and subject. A new person gets a new one, even if their name is taken."""
    _require_allowed(claims)
    with transaction.atomic():
        identity = _find(claims)
        user = identity.user if identity else _new_account(claims)
    _require_active(user)
    _update_from_claims(user, claims)
    return user


def link(user: User, claims: Claims) -> None:
    """Link a signed-in person's account to their identity at the provider, for future sign-ins.

    If they signed in through the provider before, the identity is taken from the account that was created
    then.
    """
    if access.is_owner(user):
        raise Forbidden("The owner signs in by a link from the server, and never through a provider.")
    if user.identities.filter(issuer=claims.issuer).exclude(subject=claims.subject).exists():
        raise Conflict(f"{user} is linked to someone else at the provider. Sign in there as that person.")
    _require_allowed(claims)
    earlier = _find(claims)
    if earlier:
        _require_active(earlier.user)
    with transaction.atomic():
        if earlier and earlier.user != user:
            sso_groups.withdraw(earlier.user, f"since they now sign in as {user}")
        Identity.objects.update_or_create(
            issuer=claims.issuer, subject=claims.subject, defaults={"user": user}
        )
        # A password would keep working after the provider has shut them out.
        user.set_unusable_password()
        user.save(update_fields=["password"])
        SignInLink.objects.filter(user=user).delete()
        audit.record(user.username, Action.ACCESS, f"Linked their account to {claims.issuer}", about=[user])
        _update_from_claims(user, claims)


def _require_allowed(claims: Claims) -> None:
    """Refuse a person who is not allowed. If they have an account, suspend it at once."""
    objection = sso_admission.objection(claims)
    if not objection:
        return
    if identity := _find(claims):
        with transaction.atomic():
            sso_expiry.suspend(identity.user)
            sso_groups.withdraw(identity.user, "since they may no longer sign in")
    who = identity.user.username if identity else audit.UNKNOWN
    audit.count_refusal(who, "A login through the provider, from outside the allowed domains or groups")
    raise Forbidden(f"{objection} Use another account, or ask an admin.")


def _update_from_claims(user: User, claims: Claims) -> None:
    """Update the person's groups and expiry. Groups that could not be read are kept, but not renewed."""
    if claims.groups is not None:
        sso_groups.follow(user, claims.groups)
    sso_expiry.renew(user)


def _find(claims: Claims) -> Identity | None:
    return (
        Identity.objects.select_related("user").filter(issuer=claims.issuer, subject=claims.subject).first()
    )


def _require_active(user: User) -> None:
    if not user.is_active:
        audit.count_refusal(user.username, "A login through the provider, though deactivated")
        raise Forbidden(f"The account {user} is deactivated. Ask an admin to reactivate it.")


def _new_account(claims: Claims) -> User:
    # So that concurrent sign-ins cannot take the same name, or give one person two accounts.
    access.lock_accounts()
    if identity := _find(claims):
        return identity.user
    name = (
        _NOT_IN_A_NAME.sub("-", User.normalize_username(claims.name))[:_LONGEST_NAME].strip("-") or "person"
    )
    taken = {audit.UNKNOWN, *map(folded, User.objects.values_list("username", flat=True))}
    candidates = chain([name], (f"{name}-{number}" for number in count(2)))
    free = next(each for each in candidates if folded(each) not in taken)
    user = User.objects.create(username=free, password=make_password(None))
    Identity.objects.create(user=user, issuer=claims.issuer, subject=claims.subject)
    audit.record(sso_groups.AUTHOR, Action.ACCESS, f"Made an account for {user}", about=[user])
    return user
