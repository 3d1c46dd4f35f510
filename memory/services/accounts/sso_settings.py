"""Validates the settings for single sign-on before the server starts."""

import re
from importlib.util import find_spec
from urllib.parse import urlsplit

from django.conf import settings

from memory.core.errors import InvalidInput
from memory.core.messages import quoted
from memory.core.server_address import LOOPBACK
from memory.services.accounts import sso_admission, sso_groups

_DOMAIN = re.compile(r"[\w-]+(?:\.[\w-]+)*")


def check() -> None:
    sso_groups.mapping()
    if not 1 <= settings.GROUP_DAYS <= 36_500:
        raise InvalidInput("WUNDERLAND_GROUP_DAYS must be from 1 to 36,500.")
    if settings.PROXY_GROUPS_HEADER and not settings.PROXY_USER_HEADER:
        raise InvalidInput("WUNDERLAND_PROXY_GROUPS_HEADER needs WUNDERLAND_PROXY_USER_HEADER. Set that too.")
    if settings.OIDC_ISSUER or settings.OIDC_CLIENT_ID or settings.OIDC_CLIENT_SECRET:
        _check_provider()
        for domain in settings.OIDC_ALLOWED_DOMAINS:
            if not _DOMAIN.fullmatch(domain):
                raise InvalidInput(
                    f"WUNDERLAND_OIDC_ALLOWED_DOMAINS cannot have {quoted(domain)}. "
                    "List whole domains with commas, as in example.com,eu.example.com."
                )
        is_limited = settings.OIDC_ALLOWED_DOMAINS or settings.OIDC_ALLOWED_GROUPS
        if sso_admission.is_google(settings.OIDC_ISSUER) and not is_limited:
            raise InvalidInput(
                "Anyone can get a Google account. Set WUNDERLAND_OIDC_ALLOWED_DOMAINS to your Workspace's "
                "domain. Or set WUNDERLAND_OIDC_GROUPS_CLAIM to “email”, and list people's addresses in "
                "WUNDERLAND_OIDC_ALLOWED_GROUPS."
            )
    elif settings.OIDC_ALLOWED_DOMAINS or settings.OIDC_ALLOWED_GROUPS:
        raise InvalidInput(
            "WUNDERLAND_OIDC_ALLOWED_DOMAINS and WUNDERLAND_OIDC_ALLOWED_GROUPS limit only OpenID Connect. "
            "Set WUNDERLAND_OIDC_ISSUER, or unset them."
        )


def _check_provider() -> None:
    if not (settings.OIDC_ISSUER and settings.OIDC_CLIENT_ID and settings.OIDC_CLIENT_SECRET):
        raise InvalidInput(
            "OpenID Connect needs WUNDERLAND_OIDC_ISSUER, WUNDERLAND_OIDC_CLIENT_ID and "
            "WUNDERLAND_OIDC_CLIENT_SECRET. Set all three, or none."
        )
    if not _is_secure(settings.OIDC_ISSUER):
        raise InvalidInput("WUNDERLAND_OIDC_ISSUER must be the provider's https:// address.")
    if settings.PROXY_USER_HEADER:
        raise InvalidInput(
            "Signing in through a proxy would bypass OpenID Connect. Unset WUNDERLAND_PROXY_USER_HEADER, or "
            "the WUNDERLAND_OIDC settings."
        )
    if not 0 < settings.OIDC_LOGIN_HOURS <= settings.GROUP_DAYS * 24:
        raise InvalidInput(
            "WUNDERLAND_OIDC_LOGIN_HOURS must be more than 0, and no longer than WUNDERLAND_GROUP_DAYS."
        )
    if find_spec("authlib") is None:
        raise InvalidInput(
            'WUNDERLAND_OIDC_ISSUER is set, but the oidc extra is not installed. Run `pip install ".[oidc]"`.'
        )


def _is_secure(url: str) -> bool:
    try:
        address = urlsplit(url)
    except ValueError:
        return False
    if address.scheme == "http":
        return address.hostname in LOOPBACK
    return address.scheme == "https" and bool(address.hostname)
