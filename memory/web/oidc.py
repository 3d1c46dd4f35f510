"""The exchange with an OpenID Connect provider. Only this module needs the `oidc` extra."""

import base64
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import DjangoOAuth2App, OAuth
from authlib.oauth2.auth import ClientAuth
from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from joserfc.errors import JoseError

from memory.core.errors import Forbidden, Unavailable
from memory.core.messages import quoted
from memory.services.accounts import sso_admission
from memory.services.accounts.sso_admission import Claims
from memory.web.http import server_url

_TIMEOUT_SECONDS = 10
_LONGEST_SUBJECT = 255
_ERROR_CODE = re.compile("[a-z_]{1,40}")
_NAME_CLAIMS = ("preferred_username", "email", "name")

logger = logging.getLogger(__name__)


def begin(request: HttpRequest, intent: Mapping[str, Any]) -> HttpResponse:
    """Redirect to the provider. `intent` says what to do after the sign-in, and `finish` returns it."""
    origin = settings.PUBLIC_URL or server_url(request)
    callback = origin + reverse("oidc-callback")
    with _reporting_faults():
        # With another issuer every ID token would be refused, so this fails before a password is typed.
        issuer = _client().load_server_metadata().get("issuer")
        if issuer != settings.OIDC_ISSUER:
            raise Forbidden(
                f"The provider calls itself {quoted(issuer)}. "
                "An admin must set WUNDERLAND_OIDC_ISSUER to exactly that."
            )
        started = _client().create_authorization_url(callback)
    _client().save_authorize_data(request, redirect_uri=callback, intent=intent, **started)
    return HttpResponseRedirect(started["url"])


def finish(request: HttpRequest) -> tuple[Claims, dict[str, Any]]:
    """Authlib checks the state, and the ID token's signature, issuer, audience, nonce and expiry."""
    client = _client()
    started = client.framework.get_state_data(request.session, request.GET.get("state"))
    if not started and "error" not in request.GET:  # a refusal may come without the state
        raise Forbidden("This sign-in has expired, or began in another browser. Start it again.")
    with _reporting_faults():
        expected = {"iss": settings.OIDC_ISSUER, "aud": settings.OIDC_CLIENT_ID}
        options = {claim: {"essential": True, "values": [value]} for claim, value in expected.items()}
        token = client.authorize_access_token(request, claims_options=options)
        return _claims_of(token), started["intent"]


def _claims_of(token: Mapping[str, Any]) -> Claims:
    """The ID token's claims take precedence. The user info is fetched only if the token lacks a claim."""
    signed = dict(token.get("userinfo") or {})
    subject = signed.get("sub")
    if not (isinstance(subject, str) and 0 < len(subject) <= _LONGEST_SUBJECT and subject.isprintable()):
        raise Forbidden("The provider sent no ID token with a usable subject. Check the client's set-up.")
    issuer = settings.OIDC_ISSUER
    domain = sso_admission.proven_domain(issuer, signed)
    has_groups = settings.OIDC_GROUPS_CLAIM in signed
    has_name = any(claim in signed for claim in _NAME_CLAIMS)
    lacks_domain = settings.OIDC_ALLOWED_DOMAINS and not domain
    more = _user_info(token, subject) if lacks_domain or not has_groups or not has_name else {}
    claims = (more or {}) | signed
    elsewhere = claims.get("_claim_names")  # lists the claims that exist, but that the provider did not send
    groups_claim = settings.OIDC_GROUPS_CLAIM
    if groups_claim not in claims and isinstance(elsewhere, dict) and groups_claim in elsewhere:
        raise Forbidden(
            "The provider left your groups out, as Entra does for someone in more than 200. An admin must "
            "limit its groups claim to “Groups assigned to the application”, under Token configuration, "
            "or use app roles and set WUNDERLAND_OIDC_GROUPS_CLAIM to “roles”."
        )
    name = next((claims[claim] for claim in _NAME_CLAIMS if claims.get(claim)), subject)
    if more is None:
        return Claims(issuer, subject, str(name), _groups_in(signed) if has_groups else None, domain or None)
    groups = _groups_in(signed if has_groups else more)
    return Claims(issuer, subject, str(name), groups, domain or sso_admission.proven_domain(issuer, more))


def _user_info(token: Mapping[str, Any], subject: str) -> dict[str, Any] | None:
    """Returns None if the request fails. The sign-in goes on, since the ID token identifies the person."""
    if "userinfo_endpoint" not in _client().load_server_metadata():
        return {}
    try:
        more = dict(_client().userinfo(token=token))
    except (requests.RequestException, AuthlibBaseError, ValueError, TypeError) as error:
        logger.warning("The provider's user info could not be read: %r", str(error))
        return None
    if more.get("sub") != subject:
        raise Forbidden("The provider's user info and its ID token name different people. Try again.")
    return more


def _groups_in(claims: Mapping[str, Any]) -> list[str]:
    """A provider may omit the claim for someone who is in no group, and send one group as a string."""
    claim = settings.OIDC_GROUPS_CLAIM
    groups = sso_admission.verified_address(claims) if claim == "email" else claims.get(claim)
    return [each for each in (groups if isinstance(groups, list) else [groups]) if isinstance(each, str)]


def _client() -> DjangoOAuth2App:
    return _client_for(
        settings.OIDC_ISSUER, settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET, settings.OIDC_SCOPES
    )


@lru_cache(maxsize=1)  # it keeps the provider's metadata and keys
def _client_for(issuer: str, client_id: str, secret: str, scopes: str) -> DjangoOAuth2App:
    client: DjangoOAuth2App = OAuth().register(
        "provider",
        client_id=client_id,
        client_secret=secret,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": " ".join(dict.fromkeys(["openid", *scopes.split()])),
            "token_endpoint_auth_method": _basic_auth,
            "code_challenge_method": "S256",
            "default_timeout": _TIMEOUT_SECONDS,
        },
    )
    return client


def _basic_auth(
    client: ClientAuth, method: str, uri: str, headers: dict[str, str], body: str
) -> tuple[str, dict[str, str], str]:
    """Form-encode the id and secret, as RFC 6749 §2.3.1 asks. Authlib does not, so `+` becomes a space."""
    pair = f"{quote(client.client_id, safe='')}:{quote(client.client_secret, safe='')}"
    headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    return uri, headers, body


@contextmanager
def _reporting_faults() -> Iterator[None]:
    try:
        yield
    except (AuthlibBaseError, JoseError) as error:
        logger.warning("A sign-in through the provider was refused: %r", str(error))
        # Anyone can put an error into the address, so the page shows only a short error code.
        code = f" ({error.error})" if _ERROR_CODE.fullmatch(str(error.error)) else ""
        raise Forbidden(
            f"Signing in through the provider failed{code}. "
            "Try again. If it persists, the server's log has the details for an admin."
        ) from error
    except (requests.RequestException, ValueError, RuntimeError) as error:  # or a malformed answer
        logger.warning("The provider could not be used: %r", str(error))
        raise Unavailable(
            "The provider did not answer as expected. Try again. "
            "If it persists, an admin should check WUNDERLAND_OIDC_ISSUER and the server's log."
        ) from error
