"""The one family of application errors. Each message names the cause and the fix."""

from typing import ClassVar


class WunderlandError(Exception):
    """Base of every error raised on purpose. `code` is stable; the message is for people."""

    code: ClassVar[str] = "error"


class InvalidInput(WunderlandError):
    code = "invalid_input"


class LimitExceeded(InvalidInput):
    code = "limit_exceeded"


class NotFound(WunderlandError):
    code = "not_found"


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


class Unreadable(WunderlandError):
    """A file that is there but cannot be used."""

    code = "unreadable"


class Undecodable(Unreadable):
    """A file whose bytes are not text in an encoding that we can be sure of."""


class Sealed(WunderlandError):
    code = "sealed"


class Unavailable(WunderlandError):
    """The disk, a lock, the database or the network refused. Trying again may help."""

    code = "unavailable"
