"""A finished prompt, as a program gets it from the library or the API."""

from dataclasses import dataclass

RECALLED_TAG = "recalled_memory"  # the adapters put the recalled part in this tag


@dataclass(frozen=True)
class PersistentMemory:
    """The Persistent Memory section of a prompt.

    `dropped_lines` count from 1, and are of the memory that the tools write.
    """

    text: str
    tokens: int
    limit: int
    truncated: bool
    dropped_lines: tuple[int, ...]


@dataclass(frozen=True)
class CarriedMemory:
    """One of the memories in a prompt. `tokens` is what it costs there."""

    name: str
    tokens: int
    truncated: bool
    dropped_lines: tuple[int, ...]


@dataclass(frozen=True)
class AgentPrompt:
    """What to send to the model, in `text`. `counter` is an encoding's name, or "estimate".

    `stable` and `recalled` are the same prompt in two parts. `stable` changes only when the files do, so
    a provider can cache it. `recalled` is the rest, and belongs beside the newest message.
    """

    text: str
    counter: str
    runtime_section: str
    persistent: PersistentMemory
    memories: tuple[CarriedMemory, ...] = ()
    stable: str = ""
    recalled: str = ""
