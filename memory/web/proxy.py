"""What a reverse proxy says about a request counts only if it comes from a configured address."""

from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest, HttpResponse

from memory.services.accounts import people
from memory.services.operations import exposure
from memory.web.middleware import Handler


def trust_only_proxies(get_response: Handler) -> Handler:
    user_key = "HTTP_" + settings.PROXY_USER_HEADER.upper().replace("-", "_")

    def middleware(request: HttpRequest) -> HttpResponse:
        meta = request.META
        if exposure.is_trusted_proxy(meta.get("REMOTE_ADDR", "")):
            meta["REMOTE_ADDR"] = (
                meta.get("HTTP_X_FORWARDED_FOR", meta["REMOTE_ADDR"]).rpartition(",")[2].strip()[:64]
            )
            meta["PROXY_USER"] = meta.get(user_key, "") if settings.PROXY_USER_HEADER else ""
        else:
            meta.pop("HTTP_X_FORWARDED_PROTO", None)
        return get_response(request)

    return middleware


def single_sign_on(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        name = request.META.get("PROXY_USER")
        if name and request.user.get_username().lower() != name.lower():
            if user := people.vouched_for(name):
                auth.login(request, user)
            else:
                auth.logout(request)
        return get_response(request)

    return middleware
