"""The runtime that follows the documented working-memory system. Our own prompts are built with it."""

from dataclasses import dataclass
from pathlib import Path

from memory.core import files
from memory.core.config.agent_config import CONFIG_NAME, Config
from memory.core.errors import Sealed
from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.prompt import fitting
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import Cut
from memory.core.runtimes.base import Delivery, Reach, Runtime
from memory.core.runtimes.wunderland_projects import Usage
from memory.core.text import Decoded

MEMORY_NAME = "working-memory.md"
PERSONA_NAME = "PERSONA.md"


@dataclass(frozen=True)
class _WithinLimit(Delivery):
    def cut(self, text: str, file: Decoded, budget: int, counter: TokenCounter) -> Cut:
        return fitting.delivered(text, budget, counter)


@dataclass(frozen=True)
class Standard(Runtime):
    usage: Usage | None = None

    name = "standard"
    title = "The documented system"
    template = DEFAULT_TEMPLATE
    documented = True

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return (path / MEMORY_NAME).is_file()

    @classmethod
    def at(cls, path: Path) -> Runtime:
        return cls(path, path / CONFIG_NAME)

    @property
    def main(self) -> str:
        return MEMORY_NAME

    @property
    def persona_path(self) -> Path:
        return self.config_path.with_name(PERSONA_NAME)

    @property
    def sealed(self) -> bool:
        configs = (self.config_path, self.config_path.resolve())
        return any(files.stamp(path.with_name("sealed.json")) for path in configs)

    @property
    def unheeded_config(self) -> str:
        """Why the runtime would not read the config at `config_path`. Empty if it would."""
        return ""

    def instruction_files(self, config: Config) -> list[Path]:
        return [] if config.system_prompt.strip() else [self.persona_path]

    def inputs(self, memory: str) -> list[Path]:
        return [self.config_path, self.persona_path]

    def delivery(self, memory: str, config: Config) -> Delivery:
        warnings = tuple(
            f"{CONFIG_NAME} {deviation}, which the Wunderland runtime will refuse. "
            "Save it as plain UTF-8 JSON."
            for deviation in config.deviations
        )
        return _WithinLimit(Reach.IN_PROMPT, "", warnings)

    def check_config_writable(self) -> None:
        if self.sealed:
            raise Sealed(
                "This agent is sealed (sealed.json is beside its config), so changing the config would stop "
                "it from starting. Unseal it in Wunderland first. You can still edit its memory."
            )
