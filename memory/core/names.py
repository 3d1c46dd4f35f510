"""The names of users and sessions, and of agents and shared memories, which become folders and files."""

import re

from memory.core import limits
from memory.core.errors import InvalidInput
from memory.core.messages import quoted
from memory.core.text import printable

DEFAULT_SESSION = "default"
RUN_PREFIX = "run-"  # starts a session name that an adapter made up, usually for one run

_NAME = re.compile(r"\w(?:[\w.-]*[\w-])?")
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)


def is_safe_name(name: object) -> bool:
    """Whether the name is safe as a file or folder name on every operating system."""
    return (
        isinstance(name, str)
        and len(name) <= limits.AGENT_ID_CHARACTERS
        and len(name.encode(errors="replace")) <= 255
        and bool(_NAME.fullmatch(name))
        and not _WINDOWS_DEVICE.match(name)
    )


def check_name(name: str, what: str) -> None:
    if not is_safe_name(name):
        raise InvalidInput(
            f"{quoted(name)} cannot be {what}. Use up to "
            f"{limits.AGENT_ID_CHARACTERS} letters, digits, dots, hyphens and underscores."
        )


def checked_session(session: object) -> str:
    name = (session.strip() or DEFAULT_SESSION) if isinstance(session, str) else None
    if name is None or len(name) > limits.SESSION_CHARACTERS or not name.isprintable():
        raise InvalidInput(
            f"A session's name must be printable text of at most {limits.SESSION_CHARACTERS} characters."
        )
    return name


def checked_user(user: object) -> str:
    """Validate a user's name. An empty one would put one user's facts where every user gets them."""
    if not isinstance(user, str):
        raise InvalidInput(f"A user's name must be text, not {type(user).__name__}. Give an id as a string.")
    if not user.strip():
        raise InvalidInput("A user's name must be text that is not blank. Leave it out to mean no user.")
    if len(user) > limits.USER_CHARACTERS:
        raise InvalidInput(f"A user's name must have at most {limits.USER_CHARACTERS:,} characters.")
    if printable(user) != user:
        raise InvalidInput("A user's name must be valid Unicode, with no NUL.")
    return user
