"""What a turn gives recall to go by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from memory.core.buffer.model import Item
from memory.core.recall.active_lines import ActiveLine

# Gives a number for each fact's key, which is higher for one that was written later. It may ask a database.
WrittenOrder = Callable[[], dict[str, int]]


@dataclass(frozen=True)
class Cue:
    message: str = ""  # the user's. It must never be stored or logged
    items: Sequence[Item] = ()  # the buffer's, strongest first
    active: Sequence[ActiveLine] = ()  # what the session's recent turns matched, strongest first
    # The user's messages before this one, oldest first, if the session missed them.
    earlier: Sequence[str] = ()
    written_order: WrittenOrder = dict


NO_CUE = Cue()
