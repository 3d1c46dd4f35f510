"""Codex's memories: a summary that goes into each session, and notes that the model searches."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from memory.core import git
from memory.core.config.agent_config import Config
from memory.core.config.jsontext import value_at
from memory.core.messages import short_path
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import Cut, Gauge
from memory.core.runtimes.base import Candidate, Delivery, Reach, Runtime
from memory.core.runtimes.runtime_config import folder_from, picked, real
from memory.core.runtimes.size_limits import lost_between, measured
from memory.core.text import BOM, Decoded, with_lf

_SUMMARY = "memory_summary.md"
_BYTES = 10_000
_BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class _Summary(Delivery):
    def cut(self, text: str, file: Decoded, budget: int, counter: TokenCounter) -> Cut:
        start = BOM if file.bom else ""
        data = (start + file.with_line_ends(text)).strip().encode()
        whole = with_lf(data.decode()).removeprefix(start)
        gauge = Gauge(len(data), _BYTES, "byte")
        if gauge.room >= 0:
            return measured(whole, whole, counter, [gauge])
        head = data[: _BYTES // 2].decode(errors="ignore").removeprefix(start)
        tail = data[-_BYTES // 2 :].decode(errors="ignore")
        marker = f"…{-(gauge.room // _BYTES_PER_TOKEN)} tokens truncated…"
        trimmed = text[: len(text.rstrip()) - len(whole)]
        dropped, fragment, last_fragment = lost_between(text, trimmed + head, tail)
        cut = measured(whole, with_lf(head + marker + tail), counter, [gauge])
        return replace(cut, dropped_lines=dropped, fragment=fragment, last_fragment=last_fragment)


@dataclass(frozen=True)
class Codex(Runtime):
    name = "codex"
    title = "Codex"
    release = "0.177.3"
    fitting_advice = (
        "Move the details to MEMORY.md. That file has no limit, and the model searches it on demand."
    )

    @classmethod
    def discover(cls) -> Iterator[Runtime]:
        if any((_home() / "memories").glob("[!.]*.md")):
            yield cls.at(_home())

    @classmethod
    def recognises(cls, path: Path) -> bool:
        runtime = cls.at(path)
        has_summary = (path / _SUMMARY).is_file() and not git.is_checkout(path)
        return has_summary or (runtime.folder.is_dir() and runtime.is_in_its_place())

    @classmethod
    def at(cls, path: Path) -> Runtime:
        """`path` is the memory folder, or Codex's home folder."""
        if _is_home(path):
            return cls(real(path / "memories"), path / "config.toml")
        home = _home() if path == real(_home() / "memories") else path.parent
        return cls(path, home / "config.toml")

    @classmethod
    def holding(cls, file: Path) -> Runtime:
        above = (each for each in file.parents if each.name == "memories" and _is_home(each.parent))
        folder = file.parent if file.name == _SUMMARY else next(above, file.parent)
        return replace(cls.at(folder), path=folder)

    def is_in_its_place(self) -> bool:
        """Codex keeps the folder in git, so it may well be a checkout."""
        home = self.config_path.parent
        has_summary = (self.folder / _SUMMARY).is_file()
        return self.folder == real(home / "memories") and (_is_home(home) or has_summary)

    def candidate(self) -> Candidate:
        return Candidate(self, self.name, self.title, short_path(self.config_path.parent))

    @property
    def main(self) -> str:
        return _SUMMARY

    @property
    def on_demand_folder(self) -> Path:
        return self.folder

    def delivery(self, memory: str, config: Config) -> Delivery:
        if memory != self.main:
            reason = f"This file is read on demand. Only {self.main} is in the prompt."
            return Delivery(Reach.ON_DEMAND, reason)
        settings = picked(self.config_path, tomllib.loads, _off_because)
        reason = (
            "Codex loads this summary when a session starts, in every project. If the file is over "
            f"{_BYTES:,} bytes, its middle is left out. According to its source code, Codex also rewrites "
            "these files in the background."
        )
        if settings.value:
            reason = f"The model does not get this memory, because {settings.value}."
        reach = Reach.NEVER if settings.value else Reach.IN_PROMPT
        return _Summary(reach, f"{reason} {settings.source}".strip(), settings.warnings)


def _home() -> Path:
    return folder_from("CODEX_HOME", "~/.codex")


def _is_home(folder: Path) -> bool:
    return folder.name == ".codex" or folder == _home()


def _off_because(data: object) -> str:
    if value_at(data, "features", "memories") is not True:
        return "memories are off unless `[features]` has `memories = true`"
    if value_at(data, "memories", "use_memories") is False:
        return "`use_memories` is false under `[memories]`"
    return ""
