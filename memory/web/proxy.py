"""Middleware for running behind a reverse proxy, whose headers are trusted only from a configured address."""

import re
from collections.abc import Callable

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.backends import RemoteUserBackend
from django.contrib.auth.middleware import PersistentRemoteUserMiddleware
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from memory.models import User
from memory.services import database
from memory.services.accounts import people, sso_expiry, sso_groups
from memory.services.operations import exposure
from memory.web import errors
from memory.web.middleware import Handler

_PROXY_USER = "PROXY_USER"  # no header can set this key of META, since it lacks the HTTP_ prefix
_COMPRESSION_SUFFIX = re.compile(r'-(?:gzip|br|zstd|deflate)(?="|$)')


def trust_only_proxies(get_response: Handler) -> Handler:
    user_header = settings.PROXY_USER_HEADER

    def middleware(request: HttpRequest) -> HttpResponse:
        meta = request.META
        if exposure.is_trusted_proxy(meta.get("REMOTE_ADDR", "")):
            forwarded = meta.get("HTTP_X_FORWARDED_FOR", "")
            meta["REMOTE_ADDR"] = exposure.client_address(meta["REMOTE_ADDR"], forwarded)[:64]
            if user_header and (name := _header(request, user_header)):
                meta[_PROXY_USER] = name
        else:
            meta.pop("HTTP_X_FORWARDED_PROTO", None)
        return get_response(request)

    return middleware


def restore_etags(get_response: Handler) -> Handler:
    """A proxy that compresses an answer may add the coding to its ETag, which the client then sends back."""

    def middleware(request: HttpRequest) -> HttpResponse:
        for key in request.META.keys() & {"HTTP_IF_MATCH", "HTTP_IF_NONE_MATCH"}:
            request.META[key] = _COMPRESSION_SUFFIX.sub("", request.META[key])
        return get_response(request)

    return middleware


class SingleSignOn(PersistentRemoteUserMiddleware):
    header = _PROXY_USER

    def process_request(self, request: HttpRequest) -> None:
        # Django signs out a different person only if this backend signed them in, not after a password.
        name = request.META.get(self.header)
        if name and request.user.is_authenticated and not _is_signed_in_as(request, name):
            auth.logout(request)
        super().process_request(request)

    def clean_username(self, username: str, request: HttpRequest) -> str:
        return request.user.get_username() if _is_signed_in_as(request, username) else username


def follow_proxy(get_response: Handler) -> Handler:
    """Update the person from the proxy's headers. It must come after `SingleSignOn`, which signs them in."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if _PROXY_USER in request.META and isinstance(request.user, User):
            try:
                if settings.PROXY_GROUPS_HEADER:
                    sso_groups.follow(request.user, _groups_in(request))
                sso_expiry.renew(request.user)
            except OperationalError as error:  # going on could leave them a role that they have lost
                refusal = database.unavailable(error)
                return errors.respond(request, str(refusal), refusal.status)
        return get_response(request)

    return middleware


class SignOutSuspended(MiddlewareMixin):
    """Ends the login of a person whom the proxy or the provider no longer confirms."""

    def process_view(self, request: HttpRequest, view: Callable[..., HttpResponse], *_: object) -> None:
        # A public view may have to work without the database.
        needs_login = getattr(view, "login_required", True)
        if needs_login and isinstance(request.user, User) and request.user.is_suspended:
            auth.logout(request)


class ProxyBackend(RemoteUserBackend):
    def authenticate(self, request: HttpRequest | None, remote_user: str) -> User | None:  # type: ignore[override]
        return people.vouched_for(remote_user)


def _is_signed_in_as(request: HttpRequest, name: str) -> bool:
    return people.is_vouched_name(request.user.get_username(), name)


def _groups_in(request: HttpRequest) -> list[str]:
    """A proxy leaves the header out for someone who is in no group."""
    return [name.strip() for name in _header(request, settings.PROXY_GROUPS_HEADER).split(",")]


def _header(request: HttpRequest, name: str) -> str:
    """A proxy sends UTF-8, which WSGI reads as Latin-1. Other bytes are escaped, so that names stay apart."""
    value: str = request.META.get("HTTP_" + name.upper().replace("-", "_"), "")
    return value.encode("latin-1", "replace").decode(errors="backslashreplace")
