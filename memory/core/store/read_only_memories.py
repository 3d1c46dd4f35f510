"""The read-only memories that a prompt includes alongside the memory that the tools write."""

from dataclasses import dataclass

from memory.core import files
from memory.core.config.agent_config import Config
from memory.core.errors import Unreadable
from memory.core.prompt.parts import OWN_LABEL, READ_ONLY, MemoryPart, shared_label
from memory.core.store import links, shared
from memory.core.store.location import Location, shared_location
from memory.core.text import decode


@dataclass(frozen=True)
class Neighbour:
    location: Location
    part: MemoryPart  # its text is empty if the prompt has none of it
    why_missing: str = ""


def beside(location: Location, config: Config) -> list[Neighbour]:
    """The shared memories in the config's order, and for a user, the agent's own memory after them."""
    found = [_shared(shared_location(location.environment, name)) for name in config.shared]
    if location.user:
        found.append(_own(location.of(location.runtime.main)))
    return found


def as_users_get_it(location: Location, text: str) -> MemoryPart:
    """The agent's own memory as part of a user's prompt. An unchanged template is left out."""
    is_template = text == location.runtime.template
    return MemoryPart(location.memory, OWN_LABEL + READ_ONLY, "" if is_template else text)


def _shared(location: Location) -> Neighbour:
    name = location.name
    problem = ""
    try:
        text = _text(location)
    except Unreadable as error:
        text = ""
        problem = f"The shared memory “{name}” is missing from the prompt. {error}"
    if text is None:
        problem = f"There is no shared memory “{name}”. Create it, or take it out of workingMemoryShared."
    part = MemoryPart(f"{shared.FOLDER}/{location.memory}", shared_label(name), text or "", name)
    return Neighbour(location, part, problem)


def _own(location: Location) -> Neighbour:
    try:
        return Neighbour(location, as_users_get_it(location, _text(location) or ""))
    except Unreadable as error:
        return Neighbour(
            location,
            as_users_get_it(location, ""),
            f"The agent's own memory is missing from the prompt. {error}",
        )


def _text(location: Location) -> str | None:
    contents = files.read_settled(links.memory_target(location))
    return decode(contents.data, location.memory).text if contents else None
