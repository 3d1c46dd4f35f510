"""The names that people give to agents and shared memories, which become those of folders and files."""

import re

from memory.core import limits
from memory.core.errors import InvalidInput
from memory.core.messages import quoted

_NAME = re.compile(r"\w(?:[\w.-]*[\w-])?")
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)


def is_safe_name(name: object) -> bool:
    """Whether it is safe on every system."""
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
