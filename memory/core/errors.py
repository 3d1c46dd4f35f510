"""The one family of application errors. Each message names the cause and the fix."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, ClassVar

RETRY_SECONDS = 2


class WunderlandError(Exception):
    """Base of every error raised on purpose. `code` is stable; the message is for people."""

    code = "error"
    status: ClassVar[int] = 409  # over HTTP

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickling would call `__init__` with the message, and a subclass may take other arguments."""
        return type(self).__new__, (type(self), *self.args), vars(self)

    def describe(self) -> dict[str, object]:
        """The code and the message, and whatever else a program needs to recover."""
        return {"code": self.code, "message": str(self)}

    def http_headers(self) -> dict[str, str]:
        return {}


class InvalidInput(WunderlandError):
    code = "invalid_input"
    status = 400


class LimitExceeded(InvalidInput):
    code = "limit_exceeded"
    status = 413


class NotFound(WunderlandError):
    code = "not_found"
    status = 404


class Ambiguous(WunderlandError):
    """An id that fits agents in more than one root."""

    code = "ambiguous"

    def __init__(self, name: str, choices: list[str]) -> None:
        super().__init__(f"“{name}” is in more than one root. Use {' or '.join(choices)}.")
        self.choices = choices


class AlreadyExists(WunderlandError):
    code = "already_exists"


class Conflict(WunderlandError):
    """Something changed since the caller looked, so nothing was written."""

    code = "conflict"


class Outdated(Conflict):
    """The request is about a state that has passed, so retrying it cannot succeed."""


class Stale(Conflict):
    """A conflict that carries the current text, so that the caller can try again."""

    def __init__(self, message: str, content: str, version: str) -> None:
        super().__init__(message)
        self.content = content
        self.version = version

    def describe(self) -> dict[str, object]:
        return super().describe() | {"content": self.content, "version": self.version}


class Unauthorized(WunderlandError):
    """No valid token came with the request."""

    code = "unauthorized"
    status = 401

    def http_headers(self) -> dict[str, str]:
        return {"WWW-Authenticate": "Bearer"}


class Forbidden(WunderlandError):
    code = "forbidden"
    status = 403


class RateLimited(WunderlandError):
    code = "rate_limited"
    status = 429

    def __init__(self, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after

    def http_headers(self) -> dict[str, str]:
        return {"Retry-After": str(self.retry_after)}


class Unreadable(WunderlandError):
    """A file exists but cannot be used."""

    code = "unreadable"
    status = 422


class Undecodable(Unreadable):
    """A file whose bytes are not text in an encoding that we can be sure of."""


class Frozen(WunderlandError):
    code = "frozen"


class Sealed(WunderlandError):
    code = "sealed"


class Unavailable(WunderlandError):
    """The disk, a lock, the database or the network refused. Trying again may help."""

    code = "unavailable"
    status = 503

    def http_headers(self) -> dict[str, str]:
        return {"Retry-After": str(RETRY_SECONDS)}


class Busy(Unavailable):
    """Other callers hold the memory's lock, so nothing was done."""


class ConnectionLost(Unavailable):
    """The database did not answer, so the last commit may or may not have been stored."""


class DeletedMeanwhile(Unavailable):
    """A row was deleted while the call ran. Work that does not need the database continues."""

    code = Conflict.code
    status = Conflict.status

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message or "The agent, user or entry that this request is about has just been deleted."
        )


class HttpRefusal(WunderlandError):
    """A request that was refused before it reached a service. Its code is the name of its status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.code = LimitExceeded.code if status == LimitExceeded.status else HTTPStatus(status).name.lower()


_BY_CODE = {
    kind.code: kind
    for kind in (
        InvalidInput,
        LimitExceeded,
        NotFound,
        AlreadyExists,
        Conflict,
        Unauthorized,
        Forbidden,
        RateLimited,
        Unreadable,
        Frozen,
        Sealed,
        Unavailable,
    )
}


def failure(error: WunderlandError) -> dict[str, object]:
    """The body in which every door gives an error to a program."""
    return {"success": False, "error": error.describe()}


def from_code(code: str, message: str, details: Mapping[str, Any] | None = None) -> WunderlandError:
    """Rebuild an error from the body that `failure` made of it."""
    if code == Stale.code and details and "content" in details:
        return Stale(message, details["content"], details["version"])
    error = _BY_CODE.get(code, WunderlandError)(message)
    error.code = code  # some codes have no class here, such as those of a newer server
    return error
