"""The API's URLs, and its documentation page."""

import json
from collections.abc import Callable
from functools import wraps

from csp.constants import SELF
from csp.decorators import csp_replace
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_safe
from ninja import Swagger

from memory.api import agents, oversight, packages, provisioning, sync, tokens, users
from memory.api.base import api, error_response
from memory.core.errors import HttpRefusal

for _routes in (agents, sync, provisioning, tokens, oversight, users):
    api.add_router("", _routes.router)


@require_safe
@csp_replace({"img-src": [SELF, "data:"]})  # Swagger's style sheet embeds its icons
def docs(request: HttpRequest) -> HttpResponse:
    """The Swagger page. ninja's own view would load its scripts from a CDN."""
    options = Swagger.default_settings | {"url": reverse("api:openapi-json"), "validatorUrl": None}
    return render(request, Swagger.template, {"api": api, "swagger_settings": json.dumps(options)})


def _with_one_error_shape(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Turn ninja's plain-text 405 into our JSON error."""

    @wraps(view)
    def checked(request: HttpRequest, **arguments: str) -> HttpResponse:
        response = view(request, **arguments)
        if response.status_code != 405:
            return response
        refusal = error_response(HttpRefusal(f"Use {response['Allow']} here.", 405), 405)
        refusal["Allow"] = response["Allow"]
        return refusal

    return checked


_patterns, _app_name, _namespace = api.urls
for _pattern in _patterns:
    if _pattern.callback:
        _pattern.callback = _with_one_error_shape(_pattern.callback)

urlpatterns = [
    path("docs", docs, name="api-docs"),
    path("packages/<str:file_name>", packages.download, name="package"),
    path("", (_patterns, _app_name, _namespace)),
]
