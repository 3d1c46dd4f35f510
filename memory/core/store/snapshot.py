"""An agent's files as they were at one moment, and what follows from them. Reading writes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from memory.core import files
from memory.core.buffer.model import Item
from memory.core.config import agent_config
from memory.core.errors import Unreadable
from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.prompt.assembly import AgentPrompt, Prompt, active_context, checked_budget
from memory.core.prompt.counter import TokenCounter, counter_for
from memory.core.prompt.cut import Cut
from memory.core.runtimes import wunderland
from memory.core.runtimes.views import View
from memory.core.store import links
from memory.core.store.catalog import MEMORY_NAME, PERSONA_NAME, Location, Stamps
from memory.core.text import Decoded, decode, version_of


@dataclass(frozen=True)
class Snapshot:
    location: Location
    stamps: Stamps
    config: agent_config.Config
    contents: files.Contents | None  # None if there is no file, or it could not be opened
    decoded: Decoded
    error: Unreadable | None

    @classmethod
    def take(cls, location: Location, *, expected: bool = True) -> "Snapshot":
        """If the memory file is `expected` but missing, wait a moment: it may be in the middle of a save."""
        stamps = location.stamps()  # first, so that a change during the reading makes them out of date
        contents = None
        decoded = Decoded()
        error = None
        try:
            if contents := files.read_settled(links.memory_target(location), expected=expected):
                decoded = decode(contents.data, MEMORY_NAME)
        except Unreadable as caught:
            error = caught
        return cls(location, stamps, load_config(location), contents, decoded, error)

    @property
    def name(self) -> str:
        return self.config.name.strip() or self.location.name

    @property
    def has_file(self) -> bool:
        return self.contents is not None or self.error is not None

    @property
    def gone(self) -> bool:
        """Whether the agent's folder has been deleted."""
        return not self.location.listed and not self.has_file

    def is_current(self) -> bool:
        """Whether the memory file is still as it was read."""
        stamp = self.contents.stamp if self.contents else None
        return self.error is not None or files.stamp(self.location.memory_path) == stamp

    @property
    def template(self) -> str:
        return DEFAULT_TEMPLATE if self.config.template is None else self.config.template

    @cached_property
    def text(self) -> str:
        """The memory. Raises if the file is unreadable, so that it is never mistaken for an empty one."""
        if self.error:
            raise self.error
        return self.decoded.text if self.contents else self.template

    @cached_property
    def version(self) -> str:
        return version_of(self.text)

    @cached_property
    def budget(self) -> int:
        return self.config.budget or self.location.environment.budget

    @cached_property
    def counter(self) -> TokenCounter:
        return counter_for(self.config.model)

    @property
    def view(self) -> View:
        return View.of(self.location.usage)

    @property
    def delivery(self) -> wunderland.Delivery:
        return wunderland.delivery(self.location.usage, self.config)

    @property
    def injected(self) -> bool:
        """False if the agent's own runtime leaves the memory out of its prompts."""
        return self.view is View.STANDARD or self.delivery.injected

    @property
    def sealed(self) -> bool:
        return wunderland.is_sealed(self.location.config_path)

    @property
    def problems(self) -> list[str]:
        return [*([str(self.error)] if self.error else []), *self.config.problems]

    @property
    def warnings(self) -> list[str]:
        return wunderland.warnings(MEMORY_NAME, self.decoded, self.config)

    def system_prompt(self) -> str:
        if self.config.system_prompt.strip():
            return self.config.system_prompt
        path = links.persona_target(self.location)
        contents = files.read(path)
        return decode(contents.data, PERSONA_NAME).text if contents else ""

    def cut(self, text: str, budget: int | None = None, view: View | None = None) -> Cut:
        """`text` as this agent would get it, if it were the memory."""
        budget = self.budget if budget is None else checked_budget(budget)
        return (view or self.view).cut(text, self.decoded, budget, self.counter)

    def prompt(self, text: str, items: Sequence[Item], budget: int | None = None) -> Prompt:
        budget = self.budget if budget is None else checked_budget(budget)
        try:
            system = self.system_prompt().strip()
        except Unreadable:
            system = ""  # `persona_problem` reports it. The prompt should still have the memory
        return Prompt(
            budget=budget,
            counter=self.counter.name,
            system=system,
            persistent=self.cut(text, budget, View.STANDARD),
            active=active_context(items, budget, self.counter),
        )

    def served(self, items: Sequence[Item], budget: int | None = None) -> tuple[AgentPrompt, Cut]:
        """The prompt as programs get it, with the cut that was made for it."""
        prompt = self.prompt(self.text, items, budget)
        return AgentPrompt.of(prompt, self.cut(self.text, budget, View.RUNTIME).text), prompt.persistent

    def persona_problem(self) -> str:
        try:
            self.system_prompt()
        except Unreadable as error:
            return f"The prompt has no system prompt. {error}"
        return ""


def load_config(location: Location) -> agent_config.Config:
    try:
        return agent_config.load(links.config_target(location))
    except Unreadable as error:
        return agent_config.Config(problems=(str(error),))
