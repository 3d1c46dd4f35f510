"""Claude Code's settings, as far as they switch auto memory off or move it."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from memory.core.config.jsontext import value_at
from memory.core.messages import short_path
from memory.core.runtimes.runtime_config import folder_from, picked, real

POLICY_FOLDER = Path(
    {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}.get(
        sys.platform, "/etc/claude-code"
    )
)

_VARIABLE = "CLAUDE_CODE_DISABLE_AUTO_MEMORY"
_YES = ("1", "true", "yes", "on")
_NO = ("0", "false", "no", "off")


@dataclass(frozen=True)
class Keys:
    """The keys that one settings file has. None means that a key is not set."""

    enabled: bool | None
    variable: str | None
    moved_to: Path | None


@dataclass(frozen=True)
class Settings:
    off_because: str  # empty if auto memory is on
    moved_to: Path | None
    moved_by: Path | None  # the file that says so
    warnings: tuple[str, ...]


def usual_file() -> Path:
    return folder_from("CLAUDE_CONFIG_DIR", "~/.claude") / "settings.json"


def files_for(user_file: Path, project: Path | None) -> list[Path]:
    """The settings files that apply. A later one overrides an earlier one."""
    own = [project / ".claude" / name for name in ("settings.json", "settings.local.json")] if project else []
    added = sorted(POLICY_FOLDER.glob("managed-settings.d/[!.]*.json"))
    return list(dict.fromkeys([user_file, *own, POLICY_FOLDER / "managed-settings.json", *added]))


def inputs_for(user_file: Path, project: Path | None) -> list[Path]:
    return [*files_for(user_file, project), POLICY_FOLDER / "managed-settings.d"]


def read(user_file: Path, project: Path | None) -> Settings:
    by_key = by_variable = ""
    variable = ""
    moved_to = moved_by = None
    warnings: tuple[str, ...] = ()
    for path in files_for(user_file, project):
        found = picked(path, json.loads, _keys)
        warnings += found.warnings
        keys = found.value
        if keys.enabled is not None:
            by_key = "" if keys.enabled else f"autoMemoryEnabled is false in {short_path(path)}"
        if keys.variable is not None:
            variable = keys.variable
            by_variable = f"{_VARIABLE} is set under `env` in {short_path(path)}"
        if keys.moved_to:
            moved_to = keys.moved_to
            moved_by = path
    # The variable overrides the key, to turn the memory on as well as off.
    if variable in _YES:
        off_because = by_variable
    elif variable in _NO:
        off_because = ""
    else:
        off_because = by_key
    return Settings(off_because, moved_to, moved_by, warnings)


def for_backup(user_file: Path) -> dict[str, object]:
    keys = picked(user_file, json.loads, _keys).value
    values: dict[str, object] = {}
    if keys.enabled is False:
        values["autoMemoryEnabled"] = False
    if keys.variable in (*_YES, *_NO):
        values["env"] = {_VARIABLE: keys.variable}
    if keys.moved_to:
        values["autoMemoryDirectory"] = short_path(keys.moved_to)
    return values


def _keys(data: object) -> Keys:
    enabled = value_at(data, "autoMemoryEnabled")
    variable = value_at(data, "env", _VARIABLE)
    moved = value_at(data, "autoMemoryDirectory")
    is_path = isinstance(moved, str) and moved.isprintable()
    return Keys(
        enabled if isinstance(enabled, bool) else None,
        None if variable is None else str(variable).strip().lower(),
        real(moved) if is_path and (moved.startswith("~/") or Path(moved).is_absolute()) else None,
    )
