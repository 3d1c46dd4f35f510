"""The settings that the library and the server share, read from environment variables."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from memory.core import limits
from memory.core.errors import InvalidInput

ENCODINGS = ("o200k_base", "cl100k_base")
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

WORKSPACE_VARIABLES = ("WUNDERLAND_WORKSPACES_DIR", "AGENTOS_WORKSPACES_DIR", "AGENTOS_AGENT_WORKSPACES_DIR")
_VARIABLES = (
    "HOME",
    "USERPROFILE",
    "TIKTOKEN_CACHE_DIR",
    "WUNDERLAND_AGENTS_DIR",
    "WUNDERLAND_DATA_DIR",
    "WUNDERLAND_ENCODING",
    "WUNDERLAND_MACHINES_DIR",
    "WUNDERLAND_MODEL",
    "WUNDERLAND_OFFLINE",
    "WUNDERLAND_TOKEN_BUDGET",
    *WORKSPACE_VARIABLES,
)


@dataclass(frozen=True)
class Environment:
    roots: tuple[Path, ...]
    runtime_root: Path  # where the Wunderland runtime keeps memory files; not always one of `roots`
    runtime_home: Path  # where the Wunderland runtime lists its projects
    data_dir: Path
    machines_dir: Path  # has a root for each machine that syncs
    vocabulary_dir: Path
    budget: int
    encoding: str
    offline: bool
    model: str  # the embedding model: its name, its folder, or "off"


def environment() -> Environment:
    """The current settings. They are parsed again only when a variable changes."""
    return _parse(tuple(map(os.environ.get, _VARIABLES)))


@lru_cache(maxsize=1)
def _parse(values: tuple[str | None, ...]) -> Environment:
    given = {name: (value or "").strip() for name, value in zip(_VARIABLES, values, strict=True)}
    runtime_home = _folder("~/.wunderland")
    workspaces = next(filter(None, map(given.get, WORKSPACE_VARIABLES)), "~/Documents/AgentOS/agents")
    runtime_root = _folder(Path(workspaces, "agents"))
    roots = [_folder(part) for part in given["WUNDERLAND_AGENTS_DIR"].split(os.pathsep) if part]
    data_dir = _folder(given["WUNDERLAND_DATA_DIR"] or runtime_home / "memory-dashboard")
    return Environment(
        roots=tuple(dict.fromkeys(roots or [_folder(runtime_home / "agents"), runtime_root])),
        runtime_root=runtime_root,
        runtime_home=runtime_home,
        data_dir=data_dir,
        machines_dir=_folder(given["WUNDERLAND_MACHINES_DIR"] or data_dir / "machines"),
        vocabulary_dir=_folder(given["TIKTOKEN_CACHE_DIR"] or data_dir / "vocabularies"),
        budget=_budget(given["WUNDERLAND_TOKEN_BUDGET"] or "16000"),
        encoding=_encoding(given["WUNDERLAND_ENCODING"] or ENCODINGS[0]),
        offline=given["WUNDERLAND_OFFLINE"].lower() not in ("", "0", "false", "no", "off"),
        model=given["WUNDERLAND_MODEL"] or DEFAULT_MODEL,
    )


def _folder(path: str | Path) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _budget(value: str) -> int:
    if value.isdecimal() and len(value) < 20 and 1 <= int(value) <= limits.BUDGET_TOKENS:
        return int(value)
    raise InvalidInput(
        f"WUNDERLAND_TOKEN_BUDGET is “{value}”. Set it to a whole number from 1 to {limits.BUDGET_TOKENS:,}."
    )


def _encoding(value: str) -> str:
    if value not in ENCODINGS:
        raise InvalidInput(f"WUNDERLAND_ENCODING is “{value}”. Set it to {' or '.join(ENCODINGS)}.")
    return value
