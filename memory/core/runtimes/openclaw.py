"""OpenClaw: a workspace whose files have one limit together. The middle of a long file is left out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from memory.core import files, git
from memory.core.config.agent_config import Config
from memory.core.config.jsontext import value_at
from memory.core.errors import Unreadable
from memory.core.messages import short_path
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import Cut, Gauge
from memory.core.runtimes.base import Candidate, Delivery, Reach, Runtime
from memory.core.runtimes.runtime_config import Picked, folder_from, picked, positive, real
from memory.core.runtimes.size_limits import lost_between, measured
from memory.core.text import BOM, Decoded, utf16_length, utf16_slice, with_lf

_CONFIG_NAME = "openclaw.json"
_REQUIRED = ("AGENTS.md", "SOUL.md", "IDENTITY.md")  # if one is missing, a note takes its place
_ORDER = (*_REQUIRED, "USER.md", "BOOTSTRAP.md", "MEMORY.md")
_USER_UNITS = 4_000
_FEWEST_UNITS = 64  # with less left of the total, a file is skipped
_FEWEST_BESIDE_MARKER = 16
_CONDITIONS = (
    "According to OpenClaw's docs, group, channel, cron and subagent sessions do not get this file. Nor "
    "does its Codex harness, which it may use for an `openai/` model: there the model gets only a pointer "
    "to the file, and only if it has the memory tools."
)


@dataclass(frozen=True)
class _Limits:
    each: int = 20_000
    total: int = 60_000
    injected: bool = True
    workspace: Path | None = None


@dataclass(frozen=True)
class _Bootstrap(Delivery):
    name: str = ""

    def cut(self, text: str, file: Decoded, budget: int, counter: TokenCounter) -> Cut:
        raw = ((BOM if file.bom else "") + file.with_line_ends(text)).rstrip()
        gauge = Gauge(utf16_length(raw), self.limit, "character")
        if gauge.room >= 0:
            return measured(text.rstrip(), text.rstrip(), counter, [gauge])
        head, marker, tail = _shortened(raw, self.name, self.limit)
        head = head.removeprefix(BOM)
        dropped, fragment, last_fragment = lost_between(text, head, tail)
        cut = measured(text.rstrip(), with_lf(head + marker + tail), counter, [gauge])
        return replace(cut, dropped_lines=dropped, fragment=fragment, last_fragment=last_fragment)


@dataclass(frozen=True)
class OpenClaw(Runtime):
    name = "openclaw"
    title = "OpenClaw"
    release = "2026.9.6"

    @classmethod
    def discover(cls) -> Iterator[Runtime]:
        config_path = _usual_config()
        workspaces = [*_workspaces(config_path), *map(real, sorted(_state().glob("workspace-*")))]
        return (cls(each, config_path) for each in dict.fromkeys(workspaces) if each.is_dir())

    @classmethod
    def recognises(cls, path: Path) -> bool:
        has_notes = (
            (path / "MEMORY.md").is_file() and (path / "memory").is_dir() and not git.is_checkout(path)
        )
        is_workspace = (_has_persona(path) or has_notes) and not (path / "memories").is_dir()
        return is_workspace or (path / _CONFIG_NAME).is_file()

    @classmethod
    def at(cls, path: Path) -> Runtime:
        if (path / _CONFIG_NAME).is_file() and (path / "workspace").is_dir():
            path = real(path / "workspace")
        beside = path.parent / _CONFIG_NAME
        return cls(path, beside if beside.is_file() else _usual_config())

    @classmethod
    def holding(cls, file: Path) -> Runtime:
        is_note = file.parent.name == "memory" and file.name not in _ORDER
        return cls.at(file.parent.parent if is_note else file.parent)

    def is_in_its_place(self) -> bool:
        """A workspace is often a git repository, so there its own files are the sign."""
        is_beside_config = self.folder.parent == real(self.config_path.parent)
        is_usual = is_beside_config and self.folder.name.partition("-")[0] == "workspace"
        return is_usual or _has_persona(self.folder) or self.folder in _workspaces(self.config_path)

    def candidate(self) -> Candidate:
        agent = _workspaces(self.config_path).get(self.folder, self.folder.name.removeprefix("workspace-"))
        if agent in ("", "main", "workspace"):
            return Candidate(self, self.name, self.title, short_path(self.folder))
        return Candidate(self, f"{self.name}-{agent}", f"{self.title}: {agent}", short_path(self.folder))

    @property
    def in_prompt(self) -> tuple[str, ...]:
        return ("USER.md", self.main)

    @property
    def on_demand_folder(self) -> Path:
        return self.folder / "memory"

    def instruction_files(self, config: Config) -> list[Path]:
        return [self.folder / name for name in _ORDER if name not in self.in_prompt]

    def inputs(self, memory: str) -> list[Path]:
        if memory not in self.in_prompt:
            return []
        return [self.config_path, *(self.folder / name for name in _ORDER[: _ORDER.index(memory)])]

    def delivery(self, memory: str, config: Config) -> Delivery:
        if memory not in self.in_prompt:
            return Delivery(Reach.ON_DEMAND, "This note is read on demand, and is not in the prompt.")
        settings = _read(self.config_path)
        agent = _workspaces(self.config_path).get(self.folder, "")
        limits = settings.value[agent]
        used: dict[str, int] = {}  # by the files before this one
        for name in _ORDER[: _ORDER.index(memory)]:
            used[name] = _units_used(self.folder / name, _limit_for(name, limits, sum(used.values())))
        limit = _limit_for(memory, limits, sum(used.values()))
        reason = f"If this file is over {limit:,} characters, OpenClaw leaves out its middle."
        if others := ", ".join(f"{name} {units:,}" for name, units in used.items() if units):
            reason += (
                f" The workspace's files have a limit of {limits.total:,} characters together, and these "
                f"are loaded first: {others}."
            )
            if not all(map(Path.exists, map(self.folder.joinpath, _REQUIRED))):
                reason += " A missing file counts too, because OpenClaw puts a note in its place."
        if memory == self.main:
            reason += f" {_CONDITIONS}"
        if not limits.injected:
            reason = 'The model does not get this memory, because contextInjection is "never".'
        reach = Reach.IN_PROMPT if limits.injected else Reach.NEVER
        return _Bootstrap(
            reach, f"{reason} {settings.source}".strip(), settings.warnings, name=memory, limit=limit
        )

    def settings(self) -> dict[str, object]:
        agents = _read(self.config_path).value
        entries = {agent: _keys_of(limits, agents[""]) for agent, limits in agents.items() if agent}
        values = {"defaults": _keys_of(agents[""], _Limits()), "entries": entries}
        given = {key: value for key, value in values.items() if value}
        return {"agents": given} if given else {}


def _has_persona(folder: Path) -> bool:
    return (folder / "SOUL.md").is_file() or (folder / "IDENTITY.md").is_file()


def _limit_for(name: str, limits: _Limits, used: int) -> int:
    left = limits.total - used
    return min(limits.each, left, _USER_UNITS if name == "USER.md" else left) if left >= _FEWEST_UNITS else 0


def _units_used(path: Path, limit: int) -> int:
    """OpenClaw has a special rule for shortening AGENTS.md. We assume that it costs as much as any file."""
    try:
        contents = files.read(path)
    except Unreadable:
        return limit
    if contents is None:
        return min(limit, utf16_length(f"[MISSING] Expected at: {path}")) if path.name in _REQUIRED else 0
    raw = contents.data.decode(errors="replace").rstrip()
    return utf16_length(raw if utf16_length(raw) <= limit else "".join(_shortened(raw, path.name, limit)))


def _shortened(raw: str, name: str, limit: int) -> tuple[str, str, str]:
    """The start that stays, the marker, and the end that stays."""
    length = utf16_length(raw)

    def long_marker(head: int, tail: int) -> str:
        counts = f"…(truncated {name}: kept {head}+{tail} chars of {length})…"
        marker = f"\n[...truncated, read {name} for full content...]\n{counts}\n"
        return ("\n" if head else "") + marker + ("\n" if tail else "")

    def short_marker(head: int, tail: int) -> str:
        return f"[…truncated {head}+{tail}/{length}]"

    marker = long_marker if limit - len(long_marker(1, 1)) >= _FEWEST_BESIDE_MARKER else short_marker
    head = tail = 0
    for _ in range(3):  # the marker holds the counts, so its length depends on them
        room = max(0, limit - len(marker(head, tail)))
        head, tail = room * 3 // 4, room // 4
    tail = max(0, min(tail, limit - head - len(marker(head, tail))))
    return utf16_slice(raw, 0, head), marker(head, tail)[:limit], utf16_slice(raw, length - tail, length)


def _state() -> Path:
    return folder_from("OPENCLAW_STATE_DIR", "~/.openclaw")


def _usual_config() -> Path:
    return folder_from("OPENCLAW_CONFIG_PATH", _state() / _CONFIG_NAME)


def _read(config_path: Path) -> Picked[dict[str, _Limits]]:
    import json5  # seldom needed, so not imported at start-up

    return picked(config_path, json5.loads, _agents)


def _workspaces(config_path: Path) -> dict[Path, str]:
    """The id of each workspace's agent. The main one's is "" unless the config has an entry for it."""
    agents = _read(config_path).value
    shared = agents[""].workspace
    main = shared or folder_from("OPENCLAW_WORKSPACE_DIR", config_path.parent / "workspace")
    found = {main: ""}
    for number, (agent, limits) in enumerate(list(agents.items())[1:]):
        usual = shared / agent if shared else config_path.parent / f"workspace-{agent}"
        is_default = agent == "main" or (number == 0 and "main" not in agents and not usual.is_dir())
        found[limits.workspace or (main if is_default else real(usual))] = agent
    return found


def _agents(data: object) -> dict[str, _Limits]:
    """By id. The defaults come first, under ""."""
    defaults = _limits(value_at(data, "agents", "defaults"), _Limits())
    listed = value_at(data, "agents", "list")  # the older form
    entries = {str(value_at(each, "id")): each for each in listed} if isinstance(listed, list) else {}
    if isinstance(named := value_at(data, "agents", "entries"), dict):
        entries |= named
    own = {
        agent: _limits(entry, defaults) for agent, entry in entries.items() if agent and agent.isprintable()
    }
    return {"": defaults, **own}


def _keys_of(limits: _Limits, inherited: _Limits) -> dict[str, object]:
    """The entry from which `_limits` makes these."""
    keys: dict[str, object] = {}
    if limits.each != inherited.each:
        keys["bootstrapMaxChars"] = limits.each
    if limits.total != inherited.total:
        keys["bootstrapTotalMaxChars"] = limits.total
    if limits.injected != inherited.injected:
        keys["contextInjection"] = "always" if limits.injected else "never"
    if limits.workspace:
        keys["workspace"] = short_path(limits.workspace)
    return keys


def _limits(entry: object, inherited: _Limits) -> _Limits:
    workspace = value_at(entry, "workspace")
    is_path = isinstance(workspace, str) and workspace and workspace.isprintable()
    injection = value_at(entry, "contextInjection")
    return _Limits(
        each=positive(value_at(entry, "bootstrapMaxChars")) or inherited.each,
        total=positive(value_at(entry, "bootstrapTotalMaxChars")) or inherited.total,
        injected=inherited.injected if injection is None else injection != "never",
        workspace=real(workspace) if is_path else None,
    )
