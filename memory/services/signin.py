"""Sign-in links. Whoever can run a command on the machine is the owner."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.utils import timezone

from memory.core.errors import InvalidInput
from memory.models import SignInLink, User

LINK_MINUTES = 15

_startup_hashes: set[str] = set()  # in RAM on purpose: the link ends with the process


def owner() -> User:
    defaults = {"is_superuser": True, "password": make_password(None)}
    return (
        User.objects.order_by("pk").first()
        or User.objects.get_or_create(username="owner", defaults=defaults)[0]
    )


def startup_token() -> str:
    """Signs the owner in any number of times, for as long as this process runs."""
    token = secrets.token_urlsafe(32)
    _startup_hashes.add(hash_token(token))
    return token


def single_use_token() -> str:
    token = secrets.token_urlsafe(32)
    now = timezone.now()
    SignInLink.objects.filter(expires_at__lte=now).delete()
    SignInLink.objects.create(
        user=owner(), token_hash=hash_token(token), expires_at=now + timedelta(minutes=LINK_MINUTES)
    )
    return token


def redeem(token: str) -> User:
    hashed = hash_token(token)
    if hashed in _startup_hashes:
        return owner()
    link = SignInLink.objects.filter(token_hash=hashed, expires_at__gt=timezone.now()).first()
    if link is None or not link.delete()[0]:  # of two requests at once, one deletes it
        raise InvalidInput("This link has been used, has expired, or is from a server that has stopped.")
    return link.user


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
