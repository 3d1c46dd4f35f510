"""Makes every route refuse the parameters and body fields that it does not declare."""

import json
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpRequest
from ninja.parser import Parser
from pydantic import BaseModel, ConfigDict, model_validator

from memory.core import parameters
from memory.core.errors import InvalidInput

_View = TypeVar("_View", bound=Callable[..., Any])


class Body(BaseModel):
    # The base of every request's body. A route takes it as its argument `body`.
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _has_only_known_fields(cls, sent: object) -> object:
        if isinstance(sent, dict):
            parameters.check_known(sent, cls.model_fields, "field")
        return sent


class BodyParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        try:
            sent = json.loads(request.body, object_pairs_hook=parameters.each_once)
        except (ValueError, RecursionError):
            raise InvalidInput("The request's body is not valid JSON.") from None
        if not isinstance(sent, dict):
            raise InvalidInput("The request's body must be a JSON object.")
        return sent


def checks_its_own_body(view: _View) -> _View:
    vars(view)["checks_its_own_body"] = True
    return view


def only_what_is_declared(view: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a route. Its arguments show what it declares, since ninja passes defaults for those not sent."""

    @wraps(view)
    def checked(request: WSGIRequest, **arguments: Any) -> Any:
        in_path = request.resolver_match.kwargs if request.resolver_match else {}
        declared: list[str] = []
        for name, value in arguments.items():
            if name != "body" and name not in in_path:
                declared += type(value).model_fields if isinstance(value, BaseModel) else [name]
        parameters.checked_query(request.META.get("QUERY_STRING", "").encode("latin-1"), declared)
        takes_a_body = "body" in arguments or hasattr(view, "checks_its_own_body")
        if not takes_a_body and request.body:
            parameters.check_known(BodyParser().parse_body(request), (), "field")
        return view(request, **arguments)

    return checked
