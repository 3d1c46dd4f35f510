"""agent.config.json. It holds secrets, so only the keys named here ever leave this module."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

from memory.core import files, limits
from memory.core.buffer.tuning import Tuning
from memory.core.config import jsontext
from memory.core.errors import Unreadable
from memory.core.text import Decoded, check_size, decode, printable, with_lf

CONFIG_NAME = "agent.config.json"
NAME_KEY = ("displayName",)
TEMPLATE_KEY = ("workingMemoryTemplate",)
AUTO_CONSOLIDATE_KEY = ("workingMemoryBuffer", "autoConsolidateTicks")
BUDGET_KEY = ("memory", "retrievalBudgetTokens")


@dataclass(frozen=True)
class Config:
    name: str = ""
    description: str = ""
    system_prompt: str = ""
    model: str = ""
    budget: int | None = None
    template: str | None = None
    tuning: Tuning = field(default_factory=Tuning)
    memory_enabled: bool = True
    cognitive_mechanisms: bool = False
    unrestricted_tools: bool = False
    problems: tuple[str, ...] = ()  # each setting that one of these names keeps its default
    deviations: tuple[str, ...] = ()  # ways in which the file is not plain UTF-8 JSON


def load(path: Path) -> Config:
    """Never raises. A broken config is reported in `problems`, so that it affects only its own agent."""
    try:
        source = _source(path)
        if source is None:
            return Config()
        data = _object(source.text)
    except Unreadable as error:
        return Config(problems=(str(error),))
    return _interpret(_Reader(data), _deviations(source))


def set_value(path: Path, keys: Sequence[str], value: object) -> None:
    """Change one key. The rest keeps its order, spelling and comments; only a BOM goes."""
    with files.locked(path):
        source = _source(path) or Decoded("{}\n")
        _object(source.text)
        data = source.with_line_ends(jsontext.with_value(source.text, keys, value)).encode()
        check_size(len(data), "The config")
        files.replace(path, data, new_mode=0o600)


def _source(path: Path) -> Decoded | None:
    contents = files.read(path)
    return decode(contents.data, CONFIG_NAME) if contents else None


def _object(source: str) -> dict[str, Any]:
    data = jsontext.parse(jsontext.strict_form(source), CONFIG_NAME)
    if not isinstance(data, dict):
        raise Unreadable(f"{CONFIG_NAME} must hold one JSON object, in braces. Mend it in a text editor.")
    return data


def _deviations(source: Decoded) -> tuple[str, ...]:
    checks = {
        "is UTF-16": source.utf16,
        "starts with a BOM": source.bom,
        "has comments or trailing commas": jsontext.strict_form(source.text) != source.text,
    }
    return tuple(deviation for deviation, found in checks.items() if found)


class _Reader:
    """Typed access to the config. A value of the wrong kind is noted, never quoted, and left out."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        self.problems: list[str] = []

    def get(self, *keys: str) -> Any:
        value: Any = self.data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def text(self, *keys: str) -> str | None:
        value = self.get(*keys)
        if isinstance(value, str):
            return with_lf(printable(value))
        self._note(keys, "text, in quotes")
        return None

    def whole(self, *keys: str, low: int, high: int) -> int | None:
        value = self.get(*keys)
        if type(value) in (int, float) and low <= value <= high and value == int(value):
            return int(value)
        self._note(keys, f"a whole number from {low} to {high:,}")
        return None

    def fraction(self, *keys: str) -> Fraction | None:
        value = self.get(*keys)
        if type(value) in (int, float) and 0 <= value <= 1:
            return Fraction(str(value))  # through its decimal form, so that 0.15 is exact
        self._note(keys, "a number from 0 to 1")
        return None

    def _note(self, keys: Sequence[str], expected: str) -> None:
        if self.get(*keys) is not None:
            self.problems.append(f"{'.'.join(keys)} in {CONFIG_NAME} must be {expected}. Mend or remove it.")


def _interpret(reader: _Reader, deviations: tuple[str, ...]) -> Config:
    return Config(
        name=reader.text(*NAME_KEY) or reader.text("agentName") or reader.text("name") or "",
        description=reader.text("bio") or reader.text("description") or "",
        system_prompt=reader.text("systemPrompt") or "",
        model=reader.text("llmModel") or "",
        budget=reader.whole(*BUDGET_KEY, low=1, high=limits.BUDGET_TOKENS),
        template=reader.text(*TEMPLATE_KEY),
        tuning=_tuning(reader),
        memory_enabled=reader.get("memory", "enabled") is not False,
        cognitive_mechanisms=reader.get("memory", "cognitiveMechanisms") not in (None, False),
        unrestricted_tools=reader.get("toolAccessProfile") == "unrestricted",
        problems=tuple(reader.problems),
        deviations=deviations,
    )


def _tuning(reader: _Reader) -> Tuning:
    def trait(name: str) -> Fraction | None:
        group = "personality" if reader.get("personality", name) is not None else "hexacoTraits"
        return reader.fraction(group, name)

    group = "workingMemoryBuffer"
    values: dict[str, Any] = {
        "openness": trait("openness"),
        "conscientiousness": trait("conscientiousness"),
        "base_capacity": reader.whole(group, "baseCapacity", low=5, high=9),
        "auto_consolidate_ticks": reader.whole(*AUTO_CONSOLIDATE_KEY, low=0, high=1_000),
        "decay": reader.fraction(group, "decay"),
        "boost": reader.fraction(group, "boost"),
        "max_age": reader.whole(group, "maxAge", low=1, high=1_000_000),
        "consolidation_threshold": reader.fraction(group, "consolidationThreshold"),
        "interference_threshold": reader.fraction(group, "interferenceThreshold"),
    }
    return Tuning(**{name: value for name, value in values.items() if value is not None})
