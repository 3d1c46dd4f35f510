"""Decides who may sign in through OpenID Connect, by the allowed domains and groups."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from memory.core.errors import Unavailable
from memory.core.messages import quoted
from memory.core.text import folded
from memory.services.accounts import sso_groups

_USER_INFO_FAILED = (
    "The provider did not answer when asked whether you may sign in. Try again. If this keeps happening, an "
    "admin can find the details in the server's log."
)


@dataclass(frozen=True)
class Claims:
    """What the provider says about a person, taken from a verified ID token and the user info."""

    issuer: str
    subject: str
    name: str
    groups: list[str] | None  # None if the request for the user info failed
    domain: str | None  # empty if they have no verified domain, and None if that request failed


def is_google(issuer: str) -> bool:
    return urlsplit(issuer).hostname == "accounts.google.com"


def verified_address(payload: Mapping[str, Any]) -> str:
    """The person's email address if it is verified, or else "". Some providers send the flag as text."""
    address = payload.get("email")
    return address if isinstance(address, str) and payload.get("email_verified") in (True, "true") else ""


def proven_domain(issuer: str, payload: Mapping[str, Any]) -> str:
    """The domain of the person's verified address. For Google, it is the `hd` claim.

    A private Google account can have a work address, and keeps it after the job ends. It has no `hd`.
    """
    _, at, domain = verified_address(payload).rpartition("@")
    if not at:
        return ""
    return str(payload.get("hd") or "") if is_google(issuer) else domain


def objection(claims: Claims) -> str:
    """The reason why this person may not sign in, or "" if they may."""
    domain, groups = claims.domain, claims.groups
    if allowed := {each.lower() for each in settings.OIDC_ALLOWED_DOMAINS}:
        if domain is None:
            raise Unavailable(_USER_INFO_FAILED)
        if domain.lower() not in allowed:
            cause = (
                f"Your account is at {quoted(domain)}"
                if domain
                else "The provider did not confirm your account's domain"
            )
            return f"{cause}, and only accounts at a domain in WUNDERLAND_OIDC_ALLOWED_DOMAINS may sign in."
    if allowed := set(map(folded, settings.OIDC_ALLOWED_GROUPS)):
        if groups is None:
            raise Unavailable(_USER_INFO_FAILED)
        # A group matches by the provider's name for it, or by its mapped name.
        if allowed.isdisjoint(map(folded, [*groups, *sso_groups.ours(groups)])):
            return "You are not in any of the groups in WUNDERLAND_OIDC_ALLOWED_GROUPS."
    return ""
