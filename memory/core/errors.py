"""The one family of application errors. Each message names the cause and the fix."""

from typing import ClassVar


class WunderlandError(Exception):
    """Base of every error raised on purpose. `code` is stable; the message is for people."""

    code: ClassVar[str] = "error"
    status: ClassVar[int] = 409  # over HTTP

    def describe(self) -> dict[str, object]:
        """The one shape in which programs get an error."""
        return {"code": self.code, "message": str(self)}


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


class Stale(Conflict):
    """A conflict that hands the caller the current text, to try again from."""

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


class Forbidden(WunderlandError):
    code = "forbidden"
    status = 403


class RateLimited(WunderlandError):
    code = "rate_limited"
    status = 429

    def __init__(self, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unreadable(WunderlandError):
    """A file that is there but cannot be used."""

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


_BY_CODE = {
    kind.code: kind
    for kind in (
        InvalidInput,
        LimitExceeded,
        NotFound,
        Conflict,
        Unauthorized,
        Forbidden,
        RateLimited,
        Unreadable,
        Unavailable,
    )
}


def from_code(code: str, message: str) -> WunderlandError:
    """The error that `describe` described."""
    return _BY_CODE.get(code, WunderlandError)(message)
