"""What the Wunderland runtime does with a memory file, as of version 0.84."""

import math
from dataclasses import dataclass
from pathlib import Path

from memory.core import files
from memory.core.config.agent_config import CONFIG_NAME, Config
from memory.core.errors import Sealed
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import HEADING, Cut, budget_for, share_of
from memory.core.runtimes.wunderland_folders import Mode, Usage
from memory.core.text import Decoded, split_lines, with_lf

CUT_MARKER = "<!-- truncated -->"
CONVERTED = "The file is now UTF-8, which the Wunderland runtime reads."
MOVE_PINS = "Move the pinned lines above Wunderland's cut"

_UNITS_PER_TOKEN = 4


@dataclass(frozen=True)
class Delivery:
    injected: bool
    reason: str


def cut_like_runtime(raw: str, budget: int, counter: TokenCounter) -> Cut:
    """The runtime counts four UTF-16 units as one token, and may cut inside a word."""
    limit = share_of(budget)
    if not raw:
        return Cut("", 0, limit, 0, 0)
    units = raw.encode("utf-16-le")
    unit_bytes = 2 * _UNITS_PER_TOKEN
    fitting_budget = budget_for(math.ceil(len(units) / unit_bytes))
    section = f"{HEADING}\n\n{raw}"
    whole = counter.count(section)
    if len(units) <= limit * unit_bytes:
        return Cut(section, whole, limit, whole, fitting_budget)

    kept = units[: limit * unit_bytes].decode("utf-16-le", "replace")
    section = f"{HEADING}\n\n{kept}\n{CUT_MARKER}"
    lines = split_lines(with_lf(raw).rstrip())
    *arrived, last = with_lf(kept).split("\n")
    if len(arrived) < len(lines) and last == lines[len(arrived)]:
        arrived, last = [*arrived, last], ""
    dropped = tuple(range(len(arrived) + 1, len(lines) + 1))
    return Cut(section, counter.count(section), limit, whole, fitting_budget, dropped, fragment=last)


def delivery(usage: Usage, config: Config) -> Delivery:
    """Whether the runtime would put the file in a prompt at all."""
    if usage.mode is None:
        return Delivery(
            False, f"Wunderland would not inject this file: it reads only those under {usage.runtime_root}."
        )
    if usage.mode is Mode.SERVER:
        tools = (
            "The agent can still reach it with its two memory tools."
            if config.unrestricted_tools
            else 'Its memory tools are off too, unless toolAccessProfile is "unrestricted".'
        )
        return Delivery(False, f"“wunderland start” and “serve” never inject this file. {tools}")
    if not config.memory_enabled:
        return Delivery(
            False, "“wunderland chat” does not inject this file, because memory.enabled is false."
        )
    if config.cognitive_mechanisms:
        return Delivery(
            False, "“wunderland chat” does not inject this file while memory.cognitiveMechanisms is active."
        )
    return Delivery(True, "“wunderland chat” injects this file, and tells nobody when it cuts it.")


def warnings(memory_name: str, memory: Decoded, config: Config) -> list[str]:
    """Ways of saving a file that we read and the runtime does not."""
    found = []
    if memory.utf16:
        found.append(
            f"{memory_name} is UTF-16, which the Wunderland runtime cannot read. Saving converts it to UTF-8."
        )
    for deviation in config.deviations:
        found.append(
            f"{CONFIG_NAME} {deviation}, which the Wunderland runtime will refuse. "
            "Save it as plain UTF-8 JSON."
        )
    return found


def is_sealed(config_path: Path) -> bool:
    return files.stamp(config_path.with_name("sealed.json")) is not None


def check_unsealed(config_path: Path) -> None:
    if is_sealed(config_path):
        raise Sealed(
            "This agent is sealed: sealed.json lies beside its config, and any change to the config "
            "would stop it from starting. Unseal it in Wunderland first. Its memory can still be edited."
        )
