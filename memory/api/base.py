"""The `NinjaAPI` instance, its authentication, and the translation of errors into one JSON shape."""

from django.core.exceptions import ObjectDoesNotExist
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.security import HttpBearer

from memory.api.strict_parameters import BodyParser, only_what_is_declared
from memory.core.errors import InvalidInput, WunderlandError, failure
from memory.services import database
from memory.services.access import Actor
from memory.services.accounts import access_tokens


class ApiRequest(HttpRequest):
    auth: Actor


class HeaderAuth(HttpBearer):
    """Passes the whole header to `authenticate`, so that a missing header gets our error, not ninja's."""

    def __call__(self, request: HttpRequest) -> object:
        return self.authenticate(request, request.headers.get("Authorization", ""))


class TokenAuth(HeaderAuth):
    def authenticate(self, request: HttpRequest, token: str) -> Actor:
        return access_tokens.authenticate(token)


class PersonalTokenAuth(HeaderAuth):
    def authenticate(self, request: HttpRequest, token: str) -> Actor:
        return access_tokens.authenticate_person(token)


api = NinjaAPI(
    title="Wunderland Memory",
    version="1",
    description=(
        "Read and change an agent's memory, buffer and prompt. Make a token on the agent's Connect tab."
    ),
    auth=TokenAuth(),
    urls_namespace="api",
    docs_url=None,
    parser=BodyParser(),
)
api.add_decorator(only_what_is_declared)


def error_response(error: WunderlandError, status: int | None = None) -> HttpResponse:
    return JsonResponse(failure(error), status=status or error.status, headers=error.http_headers())


def _translate(request: HttpRequest, error: object) -> HttpResponse:
    match error:
        case WunderlandError():
            return error_response(error)
        case Error() if not database.is_fault(error):
            raise error
        case Error() | ObjectDoesNotExist():
            return error_response(database.unavailable(error))
        case ValidationError(errors=[first, *_]):
            return error_response(InvalidInput(f"{first['loc'][-1]}: {first['msg']}."))
        case HttpError(__cause__=WunderlandError() as cause):  # ninja wraps what the parser raises
            return error_response(cause)
    return error_response(InvalidInput("The request's body cannot be read."))


for _kind in (WunderlandError, Error, ObjectDoesNotExist, ValidationError, HttpError):
    api.add_exception_handler(_kind, _translate)
