"""What the Wunderland runtime does with a memory file, as of version 0.84."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from memory.core import files
from memory.core.config import jsontext
from memory.core.config.agent_config import CONFIG_NAME, Config
from memory.core.errors import Unreadable
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import HEADING, Cut, budget_for, share_of
from memory.core.text import decode, printable, split_lines, with_lf

CHAT_PREFIX = "chat-"

_UNITS_PER_TOKEN = 4


class Mode(StrEnum):
    """Which command of the runtime uses a memory file."""

    CHAT = "chat"
    SERVER = "server"


@dataclass(frozen=True)
class Project:
    """An agent that the runtime has started from a project folder."""

    seed_id: str
    config_path: Path

    @property
    def server_id(self) -> str:
        return clean_id(self.seed_id)

    @property
    def chat_id(self) -> str:
        return clean_id(CHAT_PREFIX + self.config_path.parent.name)


@dataclass(frozen=True)
class Delivery:
    injected: bool
    reason: str


def clean_id(name: str) -> str:
    """The folder name that the runtime makes of an id."""
    return re.sub(r"[^A-Za-z0-9._]+", "-", name.strip()).strip("-")[:80] or "agent"


def known_projects(runtime_home: Path) -> list[Project]:
    """Running projects first, then the most recently started. A broken list counts as empty."""
    history = _read_json(runtime_home / "agent-history.json")
    started = [entry for entry in history if isinstance(entry, dict)] if isinstance(history, list) else []
    started.sort(key=lambda entry: str(entry.get("lastStarted", "")), reverse=True)
    running = [_read_json(path) for path in sorted(runtime_home.glob("daemons/*/daemon.json"))]
    projects = []
    for entry in [*running, *started]:
        match entry:
            case {"seedId": str(seed_id), "configPath": str(given)} if given == printable(given):
                path = Path(given)
                if path.is_absolute():
                    projects.append(Project(seed_id, path if path.suffix == ".json" else path / CONFIG_NAME))
    return projects


def cut_like_runtime(raw: str, budget: int, counter: TokenCounter) -> Cut:
    """The runtime takes four UTF-16 units for a token, and cuts wherever that falls."""
    limit = share_of(budget)
    if not raw:
        return Cut("", 0, limit, 0, 0)
    units = raw.encode("utf-16-le")
    unit_bytes = 2 * _UNITS_PER_TOKEN
    fitting_budget = budget_for(-(-len(units) // unit_bytes))
    section = f"{HEADING}\n\n{raw}"
    whole = counter.count(section)
    if len(units) <= limit * unit_bytes:
        return Cut(section, whole, limit, whole, fitting_budget)

    kept = units[: limit * unit_bytes].decode("utf-16-le", "replace")
    section = f"{HEADING}\n\n{kept}\n<!-- truncated -->"
    lines = split_lines(with_lf(raw).rstrip())
    *arrived, last = with_lf(kept).split("\n")
    if len(arrived) < len(lines) and last == lines[len(arrived)]:
        arrived, last = [*arrived, last], ""
    dropped = tuple(range(len(arrived) + 1, len(lines) + 1))
    return Cut(section, counter.count(section), limit, whole, fitting_budget, dropped, fragment=last)


def delivery(mode: Mode | None, config: Config, runtime_root: Path) -> Delivery:
    """Whether the runtime would put the file in a prompt at all."""
    if mode is None:
        return Delivery(
            False, f"Wunderland would not inject this file: it reads only those under {runtime_root}."
        )
    if mode is Mode.SERVER:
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


def _read_json(path: Path) -> Any:
    try:
        contents = files.read(path)
        return jsontext.parse(decode(contents.data, path.name).text, path.name) if contents else None
    except Unreadable:
        return None
