"""The exchange with an OpenID Connect provider. Only this module needs the `oidc` extra."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import DjangoOAuth2App, OAuth
from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from joserfc.errors import JoseError

from memory.core.errors import Forbidden, Unavailable
from memory.core.messages import quoted
from memory.services.accounts.identities import Claims

_TIMEOUT_SECONDS = 10
_LONGEST_SUBJECT = 255
_ERROR_CODE = re.compile("[a-z_]{1,40}")
_NAME_CLAIMS = ("preferred_username", "email", "name")

logger = logging.getLogger(__name__)


def begin(request: HttpRequest, errand: Mapping[str, Any]) -> HttpResponse:
    """Send the browser to the provider. `finish` gives the errand back."""
    origin = settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")
    callback = origin + reverse("oidc-callback")
    with _reporting_faults():
        _check_issuer()
        started = _client().create_authorization_url(callback)
    _client().save_authorize_data(request, redirect_uri=callback, errand=errand, **started)
    return HttpResponseRedirect(started["url"])


def finish(request: HttpRequest) -> tuple[Claims, dict[str, Any]]:
    """Authlib checks the state, and the ID token's signature, issuer, audience, nonce and expiry."""
    client = _client()
    started = client.framework.get_state_data(request.session, request.GET.get("state"))
    if not started and "error" not in request.GET:  # a refusal may come without the state
        raise Forbidden("This sign-in is over, or began in another browser. Start it again.")
    with _reporting_faults():
        expected = {"iss": settings.OIDC_ISSUER, "aud": settings.OIDC_CLIENT_ID}
        options = {claim: {"essential": True, "values": [value]} for claim, value in expected.items()}
        token = client.authorize_access_token(request, claims_options=options)
        said = dict(token.get("userinfo") or {})
        subject = said.get("sub")
        if not (isinstance(subject, str) and 0 < len(subject) <= _LONGEST_SUBJECT and subject.isprintable()):
            raise Forbidden("The provider sent no ID token with a usable subject. Check the client's set-up.")
        is_whole = settings.OIDC_GROUPS_CLAIM in said and any(claim in said for claim in _NAME_CLAIMS)
        if not is_whole and "userinfo_endpoint" in client.load_server_metadata():
            more = dict(client.userinfo(token=token))
            if more.get("sub") != subject:
                raise Forbidden("The provider's user info is of another person than its ID token. Try again.")
            said = more | said
    name = next((said[claim] for claim in _NAME_CLAIMS if said.get(claim)), subject)
    return Claims(settings.OIDC_ISSUER, subject, str(name), _groups_in(said)), started["errand"]


def _check_issuer() -> None:
    """Each ID token would be refused, so say why before anyone types a password."""
    issuer = _client().load_server_metadata().get("issuer")
    if issuer != settings.OIDC_ISSUER:
        raise Forbidden(
            f"The provider calls itself {quoted(issuer)}. "
            "An admin must set WUNDERLAND_OIDC_ISSUER to exactly that."
        )


def _groups_in(said: Mapping[str, Any]) -> list[str]:
    """A provider may leave the claim out for someone who is in no group, and give a single one bare."""
    groups = said.get(settings.OIDC_GROUPS_CLAIM)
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
            "code_challenge_method": "S256",
            "default_timeout": _TIMEOUT_SECONDS,
        },
    )
    return client


@contextmanager
def _reporting_faults() -> Iterator[None]:
    try:
        yield
    except (AuthlibBaseError, JoseError) as error:
        logger.warning("A sign-in through the provider was refused: %r", str(error))
        # Anyone can put an error into the address, so a page shows no more of it than a code.
        code = f" ({error.error})" if _ERROR_CODE.fullmatch(str(error.error)) else ""
        raise Forbidden(
            f"Signing in through the provider failed{code}. "
            "Try again. If it persists, the server's log has the details for an admin."
        ) from error
    except (requests.RequestException, ValueError, RuntimeError) as error:  # the last two: a malformed answer
        logger.warning("The provider could not be used: %r", str(error))
        raise Unavailable(
            "The provider did not answer as expected. Try again. "
            "If it persists, an admin should check WUNDERLAND_OIDC_ISSUER and the server's log."
        ) from error
