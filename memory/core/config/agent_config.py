"""agent.config.json. It holds secrets, so only the keys named here ever leave this module."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from pathlib import Path
from typing import Any

from memory.core import files, limits
from memory.core.buffer.parameters import Tuning
from memory.core.config import jsontext
from memory.core.errors import Conflict, Unreadable
from memory.core.names import is_safe_name
from memory.core.text import Decoded, check_size, decode, printable, with_lf

CONFIG_NAME = "agent.config.json"
NAME_KEY = ("displayName",)
TEMPLATE_KEY = ("workingMemoryTemplate",)
AUTO_CONSOLIDATE_KEY = ("workingMemoryBuffer", "autoConsolidateTicks")
BUDGET_KEY = ("memory", "retrievalBudgetTokens")
LIMIT_KEY = ("workingMemoryTokens",)
SHARED_KEY = ("workingMemoryShared",)
MEMORY_ENABLED_KEY = ("memory", "enabled")
INFINITE_CONTEXT_KEY = ("memory", "infiniteContext", "enabled")

_IDENTITY = {"displayName", "agentName", "name", "bio", "description", "systemPrompt"}
_KINDS = {str: "text", list: "a list", int: "a number", float: "a number"}

Setting = tuple[tuple[str, ...], object]  # its keys, and its value


class WouldReplace(Conflict):
    """A setting belongs in an object, and the config has another kind of value in that place."""

    def __init__(self, keys: Sequence[str], found: str) -> None:
        super().__init__(
            f"In {CONFIG_NAME}, {found}. Saving {'.'.join(keys)} would replace that value with an object, "
            "and the old value could not be restored."
        )
        self.found = found


@dataclass(frozen=True)
class Config:
    name: str = ""
    description: str = ""
    system_prompt: str = ""
    model: str = ""
    budget: int | None = None
    limit: int | None = None  # in tokens, in place of 5% of the budget
    shared: tuple[str, ...] = ()  # the names of the shared memories that its prompt has
    template: str | None = None
    tuning: Tuning = field(default_factory=Tuning)
    seed_id: str = ""
    memory_enabled: bool = True
    infinite_context: bool = True
    cognitive_mechanisms: bool = False
    unrestricted_tools: bool = False
    inheritable: tuple[Setting, ...] = ()  # the valid settings that we read, less the name and the persona
    problems: tuple[str, ...] = ()  # error messages. Each invalid setting falls back to its default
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
    deviations = {
        "is UTF-16": source.needs_conversion,
        "starts with a BOM": source.bom,
        "has comments or trailing commas": jsontext.strict_form(source.text) != source.text,
    }
    return _interpret(_Reader(data), tuple(name for name, found in deviations.items() if found))


def set_value(path: Path, keys: Sequence[str], value: object, replacing: str = "") -> None:
    """Change one key. The rest keeps its order, spelling and comments; only a BOM goes.

    Raises `WouldReplace` if another value is in the way, unless `replacing` is that error's `found`.
    """
    with files.locked(path):
        source = _source(path) or Decoded("{}\n")
        found = _in_the_way(_object(source.text), keys)
        if found and found != replacing:
            raise WouldReplace(keys, found)
        _write(path, source, jsontext.with_value(source.text, keys, value))


def set_listed(path: Path, key: str, name: str, listed: bool) -> None:
    """Put a name into a list, or take it out, with the same care as `set_value`."""
    with files.locked(path):
        source = _source(path) or Decoded("{}\n")
        names = _object(source.text).get(key) or []
        if not isinstance(names, list):
            raise Unreadable(f"{key} in {CONFIG_NAME} must be a list. Correct or remove it.")
        if (name in names) != listed:
            names = [*names, name] if listed else [each for each in names if each != name]
            _write(path, source, jsontext.with_value(source.text, [key], names))


def remove_key(path: Path, key: str) -> None:
    """Remove one key of the outermost object, with the same care as `set_value`."""
    with files.locked(path):
        source = _source(path)
        if source and key in _object(source.text):
            _write(path, source, jsontext.without_key(source.text, key))


def settings_at(path: Path) -> dict[str, Any]:
    """A config with only the valid settings that we read. Raises `Unreadable`."""
    source = _source(path)
    return settings_in(_object(source.text)) if source else {}


def settings_in(data: object) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for (*parents, key), value in _settings(data).items():
        reduce(lambda inner, parent: inner.setdefault(parent, {}), parents, nested)[key] = value
    return nested


def set_settings(path: Path, config: dict[str, Any]) -> None:
    """Make the settings that we read those of `config`, with the same care as `set_value`."""
    wanted = _settings(config)
    with files.locked(path):
        source = _source(path) or Decoded("{}\n")
        text = source.text
        data = _object(text)
        present = _settings(data)
        for keys, value in wanted.items():
            if found := _in_the_way(data, keys):
                raise WouldReplace(keys, found)
            if present.get(keys) != value:
                text = jsontext.with_value(text, keys, value)
        # Removing a key may uncover its other spelling. An object stays: it has keys that we do not read.
        while extra := [
            keys for keys, value in _settings(_object(text)).items() if keys not in wanted and value != {}
        ]:
            text = jsontext.without_key(text, *extra[0])
        _write(path, source, text)


def _settings(data: object) -> dict[tuple[str, ...], object]:
    reader = _Reader(data)
    _interpret(reader, ())
    return dict([*reader.valid, *reader.of_runtime])


def _in_the_way(data: dict[str, Any], keys: Sequence[str]) -> str:
    """Describes the parent of `keys` that is not an object. It is not quoted, since it may be a secret."""
    for depth in range(1, len(keys)):
        parent = jsontext.value_at(data, *keys[:depth])
        if parent is not None and not isinstance(parent, dict):
            kind = str(parent).lower() if isinstance(parent, bool) else _KINDS[type(parent)]
            return f"{'.'.join(keys[:depth])} is {kind}"
    return ""


def _write(path: Path, old: Decoded, text: str) -> None:
    data = old.with_line_ends(text).encode()
    check_size(len(data), "The config")
    files.replace(path, data, new_mode=0o600)


def _source(path: Path) -> Decoded | None:
    contents = files.read(path)
    return decode(contents.data, CONFIG_NAME) if contents else None


def _object(source: str) -> dict[str, Any]:
    data = jsontext.parse(jsontext.strict_form(source), CONFIG_NAME)
    if not isinstance(data, dict):
        raise Unreadable(f"{CONFIG_NAME} must hold one JSON object, in braces. Fix it in a text editor.")
    return data


class _Reader:
    """Typed access to the config. A value of the wrong kind is noted, never quoted, and left out."""

    def __init__(self, data: object) -> None:
        self.data = data
        self.problems: list[str] = []
        self.valid: list[Setting] = []
        self.of_runtime: list[Setting] = []  # the settings that `unchecked` has read

    def get(self, *keys: str) -> Any:
        return jsontext.value_at(self.data, *keys)

    def unchecked(self, *keys: str) -> Any:
        """A setting that Wunderland checks itself. An object or a list is read as an empty object."""
        value = self.get(*keys)
        if isinstance(value, str):
            value = printable(value)
        elif isinstance(value, dict | list):
            value = {}
        if value is not None:
            self.of_runtime.append((keys, value))
        return value

    def text(self, *keys: str) -> str | None:
        value = self.get(*keys)
        if isinstance(value, str):
            text = with_lf(printable(value))
            self.valid.append((keys, text))
            return text
        self._note(keys, "text, in quotes")
        return None

    def whole(self, *keys: str, low: int, high: int) -> int | None:
        value = self.get(*keys)
        if type(value) in (int, float) and low <= value <= high and value == int(value):
            self.valid.append((keys, int(value)))
            return int(value)
        self._note(keys, f"a whole number from {low} to {high:,}")
        return None

    def names(self, *keys: str, most: int) -> tuple[str, ...]:
        value = self.get(*keys)
        if isinstance(value, list) and len(value) <= most and all(map(is_safe_name, value)):
            self.valid.append((keys, value))
            return tuple(dict.fromkeys(value))
        self._note(keys, f'a list of at most {most} names, such as ["policies"]')
        return ()

    def fraction(self, *keys: str) -> Fraction | None:
        value = self.get(*keys)
        if type(value) in (int, float) and 0 <= value <= 1:
            self.valid.append((keys, value))
            return Fraction(str(value))  # through its decimal form, so that 0.15 is exact
        self._note(keys, "a number from 0 to 1")
        return None

    def _note(self, keys: Sequence[str], expected: str) -> None:
        if self.get(*keys) is not None:
            self.problems.append(
                f"{'.'.join(keys)} in {CONFIG_NAME} must be {expected}. Correct or remove it."
            )


def _interpret(reader: _Reader, deviations: tuple[str, ...]) -> Config:
    return Config(
        name=reader.text(*NAME_KEY) or reader.text("agentName") or reader.text("name") or "",
        description=reader.text("bio") or reader.text("description") or "",
        system_prompt=reader.text("systemPrompt") or "",
        model=reader.text("llmModel") or "",
        budget=reader.whole(*BUDGET_KEY, low=1, high=limits.BUDGET_TOKENS),
        limit=reader.whole(*LIMIT_KEY, low=1, high=limits.BUDGET_TOKENS),
        shared=reader.names(*SHARED_KEY, most=limits.SHARED_PER_AGENT),
        template=reader.text(*TEMPLATE_KEY),
        tuning=_tuning(reader),
        seed_id=seed_id if isinstance(seed_id := reader.unchecked("seedId"), str) else "",
        memory_enabled=reader.unchecked(*MEMORY_ENABLED_KEY) is not False,
        infinite_context=reader.unchecked(*INFINITE_CONTEXT_KEY) is not False,
        cognitive_mechanisms=reader.unchecked("memory", "cognitiveMechanisms") not in (None, False),
        unrestricted_tools=reader.unchecked("toolAccessProfile") == "unrestricted",
        inheritable=tuple((keys, value) for keys, value in reader.valid if keys[0] not in _IDENTITY),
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
