"""Hermes: two files of entries. It loads a file whatever its length, but does not add to a full one."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from memory.core.config.agent_config import Config
from memory.core.config.jsontext import value_at
from memory.core.errors import LimitExceeded
from memory.core.markdown.layout import ENTRIES, SEPARATOR
from memory.core.messages import short_path
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import Cut, Gauge
from memory.core.runtimes.base import Candidate, Delivery, Fault, Reach, Runtime
from memory.core.runtimes.hermes_screening import why_withheld
from memory.core.runtimes.runtime_config import folder_from, picked, positive, real
from memory.core.runtimes.size_limits import measured
from memory.core.text import Decoded

# For each file: the keys of its switch and its limit, and the default limit.
_KEYS = {
    "MEMORY.md": ("memory_enabled", "memory_char_limit", 2_200),
    "USER.md": ("user_profile_enabled", "user_char_limit", 1_375),
}
_WITHHELD = "[Withheld: Hermes puts a notice that starts with BLOCKED in the place of this entry.]"


@dataclass(frozen=True)
class _Store(Delivery):
    def cut(self, text: str, file: Decoded, budget: int, counter: TokenCounter) -> Cut:
        entries = dict.fromkeys(ENTRIES.split(text))
        given = ENTRIES.joined(_WITHHELD if why_withheld(entry) else entry for entry in entries)
        ignored = [number for _, lines in _withheld(text) for number in lines]
        gauge = Gauge(len(_loaded(text)), self.limit, "character")  # a withheld entry still takes its room
        return measured(given, given, counter, [gauge], ignored)

    def faults(self, text: str, cut: Cut) -> Iterator[Fault]:
        if (excess := len(_loaded(text)) - self.limit) > 0:
            message = (
                f"This memory is {excess:,} over its limit of {self.limit:,} characters, so Hermes cannot "
                "add to it."
            )
            yield Fault(None, "full", message)
        for entry, lines in _withheld(text):
            message = f"Hermes withholds this entry from the model, because {why_withheld(entry)}. Reword it."
            yield Fault(lines[0], f"withheld {entry}", message)
        stuck = "so Hermes refuses to replace or remove any entry"
        if text.strip() != ENTRIES.tidied(text).strip():
            message = f"An entry is empty or has space around it, {stuck}. Save the memory to fix this."
            yield Fault(None, "untidy", message)
        for entry in self._too_long(text):
            line = text.count("\n", 0, text.index(entry)) + 1
            yield Fault(line, entry, f"This entry alone is over the limit, {stuck}. Shorten it.")

    def check_storable(self, text: str, before: str) -> None:
        if len(self._too_long(text)) > len(self._too_long(before)):
            raise LimitExceeded(
                f"An entry is longer than {self.limit:,} characters, and Hermes would stop changing this "
                f"file. Shorten it, or split it with a line that holds only {SEPARATOR}."
            )

    def _too_long(self, text: str) -> list[str]:
        return [entry for entry in ENTRIES.split(text) if len(entry) > self.limit]


@dataclass(frozen=True)
class Hermes(Runtime):
    name = "hermes"
    title = "Hermes"
    release = "0.19.0"
    layout = ENTRIES
    has_common_file_names = True

    @classmethod
    def discover(cls) -> Iterator[Runtime]:
        usual = (
            Path(os.environ.get("LOCALAPPDATA", "~"), "hermes") if sys.platform == "win32" else "~/.hermes"
        )
        home = folder_from("HERMES_HOME", usual)
        homes = (home, *sorted(home.glob("profiles/*")))
        return (cls.at(each) for each in homes if (each / "memories").is_dir())

    @classmethod
    def recognises(cls, path: Path) -> bool:
        folder = path if path.name == "memories" else path / "memories"
        return any((folder / name).is_file() for name in _KEYS)

    @classmethod
    def at(cls, path: Path) -> Runtime:
        folder = path / "memories" if (path / "memories").is_dir() else path
        return cls(real(folder), folder.parent / "config.yaml")

    def is_in_its_place(self) -> bool:
        return self.folder.name == "memories" or self.folder == real(self.config_path.with_name("memories"))

    def candidate(self) -> Candidate:
        home = self.config_path.parent
        if home.parent.name == "profiles":
            return Candidate(self, f"{self.name}-{home.name}", f"{self.title}: {home.name}", short_path(home))
        return Candidate(self, self.name, self.title, short_path(home))

    @property
    def in_prompt(self) -> tuple[str, ...]:
        return tuple(_KEYS)

    def instruction_files(self, config: Config) -> list[Path]:
        return [self.config_path.with_name("SOUL.md")]

    def delivery(self, memory: str, config: Config) -> Delivery:
        settings = picked(self.config_path, _yaml, _limits)
        enabled, limit = settings.value[memory]
        reason = (
            f"Hermes loads all of this file when a session starts, and stops adding to it at {limit:,} "
            f"characters. Entries are separated by a line with only {SEPARATOR} on it. Hermes withholds any "
            "entry that it takes for an attack."
        )
        if not enabled:
            reason = f"The model does not get this memory, because memory.{_KEYS[memory][0]} is false."
        reach = Reach.IN_PROMPT if enabled else Reach.NEVER
        return _Store(reach, f"{reason} {settings.source}".strip(), settings.warnings, limit=limit)

    def settings(self) -> dict[str, object]:
        limits = picked(self.config_path, _yaml, _limits).value
        values = {key: value for name in _KEYS for key, value in zip(_KEYS[name], limits[name], strict=False)}
        return {} if limits == _limits(None) else {"memory": values}

    def lock_for(self, file: Path) -> Path:
        return file.with_name(f"{file.name}.lock")


def _loaded(text: str) -> str:
    """The text that Hermes counts against its limit, which has no duplicate entries."""
    return ENTRIES.joined(dict.fromkeys(ENTRIES.split(text)))


def _withheld(text: str) -> Iterator[tuple[str, range]]:
    """Each entry that the model does not get, with the numbers of its lines."""
    at = 0
    number = 1
    for entry in ENTRIES.split(text):
        start = text.index(entry, at)
        first = number + text.count("\n", at, start)
        number = first + entry.count("\n")
        at = start + len(entry)
        if why_withheld(entry):
            yield entry, range(first, number + 1)


def _yaml(text: str) -> object:
    import yaml  # seldom needed, so not imported at start-up

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        raise ValueError("not YAML") from None


def _limits(data: object) -> dict[str, tuple[bool, int]]:
    return {
        name: (
            value_at(data, "memory", switch) is not False,
            positive(value_at(data, "memory", key)) or usual,
        )
        for name, (switch, key, usual) in _KEYS.items()
    }
