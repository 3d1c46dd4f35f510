"""Checks what a program sends when it asks for a prompt."""

from memory.core import limits
from memory.core.errors import InvalidInput
from memory.core.text import turn_message

_MOST_EARLIER = 4


def checked_budget(budget: object) -> int:
    if type(budget) is not int or not 1 <= budget <= limits.BUDGET_TOKENS:
        raise InvalidInput(f"The budget must be a whole number from 1 to {limits.BUDGET_TOKENS:,}.")
    return budget


def earlier_messages(given: object) -> list[str]:
    """The last few of the messages that a program sent, since older ones would have faded."""
    if not isinstance(given, list | tuple):
        raise InvalidInput("`earlier` must be a list of the user's messages.")
    return [turn_message(message) for message in given[-_MOST_EARLIER:]]
