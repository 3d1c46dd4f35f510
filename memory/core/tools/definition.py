"""A tool's definition. Its schema and its checks are both made from its arguments, so they agree."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Enum, auto
from typing import Any, Literal

from memory.core.errors import InvalidInput
from memory.core.messages import quoted

Result = dict[str, Any]  # what a tool gives back


class Effect(Enum):
    READS = auto()
    ADDS = auto()
    DESTROYS = auto()  # it may replace a line, or drop an item


@dataclass(frozen=True)
class Argument:
    name: str
    description: str = ""
    required: bool = False
    choices: tuple[str, ...] = ()
    many: bool = False
    may_be_empty: bool = False  # whether "" means something

    @property
    def schema(self) -> dict[str, Any]:
        kind = {"type": "array", "items": {"type": "string"}} if self.many else {"type": "string"}
        choices = {"enum": list(self.choices)} if self.choices else {}
        description = {"description": self.description} if self.description else {}
        return {**kind, **choices, **description}

    def check(self, value: object) -> None:
        if self.many:
            if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
                raise InvalidInput(f'{self.name} must be a list of strings, such as ["today"].')
        elif not isinstance(value, str):
            raise InvalidInput(f"{self.name} must be text, as a JSON string.")
        elif self.choices and value not in self.choices:
            raise InvalidInput(
                f"{self.name} cannot be {quoted(value)}. Use one of: {', '.join(self.choices)}."
            )


@dataclass(frozen=True)
class Tool:
    name: str
    group: Literal["memory", "buffer"]
    effect: Effect
    description: str
    arguments: tuple[Argument, ...] = ()

    @property
    def schema(self) -> dict[str, Any]:
        required = [argument.name for argument in self.arguments if argument.required]
        return {
            "type": "object",
            "properties": {argument.name: argument.schema for argument in self.arguments},
            **({"required": required} if required else {}),
            "additionalProperties": False,
        }

    def checked(self, given: object) -> dict[str, Any]:
        """The arguments for the handler. Some models send null or "" for one that they leave out."""
        given = {} if given is None else given
        if not isinstance(given, dict):
            raise InvalidInput(f"The input of {self.name} must be a JSON object.")
        known = {argument.name: argument for argument in self.arguments}
        for name in given:
            if name not in known:
                raise InvalidInput(f"{self.name} has no argument {quoted(name)}. {suggestion(name, known)}")
        given = {
            name: value
            for name, value in given.items()
            if value is not None and (value != "" or known[name].required or known[name].may_be_empty)
        }
        for name, argument in known.items():
            if name in given:
                argument.check(given[name])
            elif argument.required:
                raise InvalidInput(f"{self.name} needs the argument `{name}`.")
        return given


def suggestion(wrong: object, names: Iterable[str]) -> str:
    names = list(names)
    if close := get_close_matches(str(wrong)[:100], names, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Choose from: {', '.join(names)}." if names else "It takes none."
