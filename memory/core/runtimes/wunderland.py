"""The Wunderland runtime. `wunderland_projects` says where it keeps its files."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from memory.core.caches import holds_text
from memory.core.config.agent_config import CONFIG_NAME, INFINITE_CONTEXT_KEY, MEMORY_ENABLED_KEY, Config
from memory.core.environment import environment
from memory.core.errors import InvalidInput
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import HEADING, Cut, Gauge, budget_for, limit_for
from memory.core.runtimes.base import Candidate, Delivery, Reach, Remedy, Runtime
from memory.core.runtimes.size_limits import lost_between
from memory.core.runtimes.standard import Standard
from memory.core.runtimes.wunderland_projects import Mode, Project
from memory.core.text import Decoded, utf16_length

CUT_MARKER = "<!-- truncated -->"
DEFAULT_BUDGET = 4_000  # the runtime's own, which no setting of ours changes
_UNITS_PER_TOKEN = 4
_NOT_FOUND = (
    "The config of this agent's project was not found, and Wunderland ignores a config beside the memory. "
    "To link the project, run `wunderland-memory add PROJECT_FOLDER`."
)


@dataclass(frozen=True)
class _ByUnits(Delivery):
    def cut(self, text: str, file: Decoded, budget: int, counter: TokenCounter) -> Cut:
        return cut_like_runtime(file.with_line_ends(text), budget, counter)

    def section(self, text: str, file: Decoded, budget: int, counter: TokenCounter) -> str:
        raw = file.with_line_ends(text)
        return _section(raw, _kept(raw, budget))


@dataclass(frozen=True)
class Wunderland(Standard):
    name = "wunderland"
    title = "Wunderland"
    release = "0.84"
    template = "# Working Memory\n\n## User Profile\n\n## Current Context\n\n## Notes\n"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return (path / CONFIG_NAME).is_file() and not Standard.recognises(path)

    @classmethod
    def at(cls, path: Path) -> Runtime:
        """`path` is a project's folder. Its agent is the one that `wunderland chat` makes there."""
        project = Project("", path / CONFIG_NAME)
        return cls(environment().runtime_root / project.chat_id, project.config_path)

    @classmethod
    def holding(cls, file: Path) -> Runtime:
        return cls(file.parent, file.parent / CONFIG_NAME)

    def candidate(self) -> Candidate:
        if not self.config_path.is_file() or self.config_path.parent == self.folder:
            raise InvalidInput(
                "That folder is not a Wunderland project. Name the folder in which you run Wunderland, "
                f"which has {CONFIG_NAME}."
            )
        return Candidate(self, self.folder.name, "")

    @property
    def unheeded_config(self) -> str:
        if self.usage is None or self.usage.mode is None or self.config_path in self.usage.config_paths:
            return ""
        return _NOT_FOUND

    def delivery(self, memory: str, config: Config) -> Delivery:
        heeded = Config() if self.unheeded_config else config
        found = _ByUnits(Reach.NEVER, "", super().delivery(memory, heeded).warnings)
        if self.usage and self.usage.mode is None:
            where = self.usage.runtime_root
            return replace(
                found,
                reason=(
                    f"Wunderland would not load this file, because it reads only the memories under {where}."
                ),
            )
        if self.usage and self.usage.mode is Mode.SERVER:
            reason = (
                "The model does not get this memory, because “wunderland start” and “serve” never load it."
            )
            if heeded.unrestricted_tools:
                tools = "The agent can still reach it with its two memory tools."
            else:
                tools = 'Its memory tools are off too, unless toolAccessProfile is "unrestricted".'
            return replace(found, reason=f"{reason} {tools} {self.unheeded_config}".strip())
        if self.unheeded_config:
            return replace(
                found,
                reason=f"By default, “wunderland chat” does not send this memory to the model. {_NOT_FOUND}",
            )
        return _in_chat(found, config)


@holds_text
@lru_cache(maxsize=8)
def cut_like_runtime(raw: str, budget: int, counter: TokenCounter) -> Cut:
    """The runtime counts four UTF-16 units as one token, and may cut inside a word."""
    limit = limit_for(budget)
    gauge = Gauge(utf16_length(raw), limit * _UNITS_PER_TOKEN, "character")
    section = _section(raw, raw)
    tokens = counter.count(section)
    fitting_budget = budget_for(math.ceil(gauge.used / _UNITS_PER_TOKEN))
    whole = Cut(section, tokens, limit, tokens, fitting_budget, gauges=(gauge,))
    if gauge.room >= 0:
        return whole
    kept = _kept(raw, budget)
    section = _section(raw, kept)
    dropped, fragment, _ = lost_between(raw, kept)
    return replace(
        whole, text=section, tokens=counter.count(section), dropped_lines=dropped, fragment=fragment
    )


def _kept(raw: str, budget: int) -> str:
    return raw.encode("utf-16-le")[: 2 * limit_for(budget) * _UNITS_PER_TOKEN].decode("utf-16-le", "replace")


def _section(raw: str, kept: str) -> str:
    if kept != raw:
        return f"{HEADING}\n\n{kept}\n{CUT_MARKER}"
    return f"{HEADING}\n\n{raw}" if raw else ""


def _in_chat(found: Delivery, config: Config) -> Delivery:
    obstacles: dict[str, Remedy | None] = {}
    if not config.memory_enabled:
        obstacles["memory.enabled is false"] = Remedy((MEMORY_ENABLED_KEY, True), "Turn memory.enabled on")
    if config.cognitive_mechanisms:
        obstacles["memory.cognitiveMechanisms is active"] = None
    if config.infinite_context:
        remedy = Remedy((INFINITE_CONTEXT_KEY, False), "Turn memory.infiniteContext off")
        obstacles["memory.infiniteContext.enabled is true, as it is by default"] = remedy
    if not obstacles:
        reason = (
            "“wunderland chat” puts this file in the prompt. It does not warn you when lines are left out."
        )
        return replace(found, reach=Reach.IN_PROMPT, reason=reason)
    reason = (
        "The model does not get this memory, because “wunderland chat” leaves it out while "
        f"{', and '.join(obstacles)}."
    )
    first, *others = obstacles.values()
    return replace(found, reason=reason, remedy=None if others else first)
