"""The two ways to cut a working-memory.md, as documented or as Wunderland does, and which one applies."""

from enum import StrEnum
from pathlib import Path

from memory.core.environment import Environment
from memory.core.runtimes.base import Runtime
from memory.core.runtimes.standard import Standard
from memory.core.runtimes.wunderland import DEFAULT_BUDGET, Wunderland
from memory.core.runtimes.wunderland_projects import Usage


class View(StrEnum):
    STANDARD = "standard"  # as documented, and as our own prompts are built
    RUNTIME = "runtime"  # as the agent's runtime does it. With none of its own, as Wunderland would

    @classmethod
    def of(cls, runtime: Runtime) -> "View":
        return cls.STANDARD if type(runtime) is Standard else cls.RUNTIME

    @property
    def label(self) -> str:
        return "Full prompt" if self is View.STANDARD else Wunderland.title

    @classmethod
    def offered_for(cls, runtime: Runtime) -> list["View"]:
        """Only Wunderland's agents have two prompts to choose from: the one that it builds, and ours."""
        return [cls.RUNTIME, cls.STANDARD] if isinstance(runtime, Wunderland) else []

    def default_budget(self, runtime: Runtime, settings: Environment) -> int:
        """Wunderland's own default holds for its agents, and for its view of any other."""
        is_wunderland = isinstance(runtime, Wunderland) or isinstance(self.applied_to(runtime), Wunderland)
        return DEFAULT_BUDGET if is_wunderland else settings.budget

    def applied_to(self, runtime: Runtime) -> Runtime:
        if not isinstance(runtime, Standard):
            return runtime
        kind = Standard if self is View.STANDARD else Wunderland
        return kind(runtime.path, runtime.config_path, runtime.usage)


def runtime_of_folder(folder: Path, config_path: Path, usage: Usage) -> Standard:
    return (Wunderland if usage.mode else Standard)(folder, config_path, usage)
