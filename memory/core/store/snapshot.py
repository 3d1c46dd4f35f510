"""One look at an agent's files, and what follows from them. Taking it writes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from memory.core import files
from memory.core.buffer.model import Item
from memory.core.config import agent_config
from memory.core.errors import Unreadable
from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.prompt.assembly import AgentPrompt, Prompt, active_context, checked_budget
from memory.core.prompt.counter import TokenCounter, counter_for
from memory.core.prompt.cut import Cut, cut
from memory.core.runtimes import wunderland
from memory.core.store import links
from memory.core.store.catalog import MEMORY_NAME, PERSONA_NAME, Location
from memory.core.text import Decoded, decode, version_of


class View(StrEnum):
    """Whose way of cutting the memory applies."""

    STANDARD = "standard"
    RUNTIME = "runtime"


@dataclass(frozen=True)
class Snapshot:
    location: Location
    config: agent_config.Config
    contents: files.Contents | None  # None if there is no file, or it could not be opened
    source: Decoded
    error: Unreadable | None

    @classmethod
    def take(cls, location: Location, *, expected: bool = True) -> "Snapshot":
        contents, source, error = None, Decoded(), None
        try:
            if contents := files.read_settled(links.memory_target(location), expected=expected):
                source = decode(contents.data, MEMORY_NAME)
        except Unreadable as caught:
            error = caught
        return cls(location, load_config(location), contents, source, error)

    @property
    def name(self) -> str:
        return self.config.name.strip() or self.location.name

    @property
    def has_file(self) -> bool:
        return self.contents is not None or self.error is not None

    def is_current(self) -> bool:
        """Whether the memory file is still as it was read."""
        stamp = self.contents.stamp if self.contents else None
        return self.error is not None or files.stamp(self.location.memory_path) == stamp

    @property
    def template(self) -> str:
        return DEFAULT_TEMPLATE if self.config.template is None else self.config.template

    @cached_property
    def text(self) -> str:
        """The memory. An unreadable file raises, so that it can never pass for an empty one."""
        if self.error:
            raise self.error
        return self.source.text if self.contents else self.template

    @cached_property
    def version(self) -> str:
        return version_of(self.text)

    @cached_property
    def budget(self) -> int:
        return self.config.budget or self.location.settings.budget

    @cached_property
    def counter(self) -> TokenCounter:
        return counter_for(self.config.model)

    @property
    def view(self) -> View:
        return View.RUNTIME if self.location.mode else View.STANDARD

    @property
    def delivery(self) -> wunderland.Delivery:
        return wunderland.delivery(self.location.mode, self.config, self.location.settings.runtime_root)

    @property
    def sealed(self) -> bool:
        return agent_config.is_sealed(self.location.config_path)

    @property
    def problems(self) -> list[str]:
        return [*([str(self.error)] if self.error else []), *self.config.problems]

    @property
    def warnings(self) -> list[str]:
        utf16 = (
            f"{MEMORY_NAME} is UTF-16, which the Wunderland runtime cannot read. Saving converts it to UTF-8."
        )
        return [*([utf16] if self.source.utf16 else []), *self.config.warnings]

    def system_prompt(self) -> str:
        if self.config.system_prompt.strip():
            return self.config.system_prompt
        path = links.persona_target(self.location)
        contents = files.read(path)
        return decode(contents.data, PERSONA_NAME).text if contents else ""

    def cut(self, text: str, budget: int | None = None, view: View | None = None) -> Cut:
        """`text` as this agent would get it, if it were the memory."""
        budget = self.budget if budget is None else checked_budget(budget)
        if (view or self.view) is View.RUNTIME:
            return wunderland.cut_like_runtime(self.source.with_line_ends(text), budget, self.counter)
        return cut(text, budget, self.counter)

    def prompt(self, text: str, items: Sequence[Item], budget: int | None = None) -> Prompt:
        budget = self.budget if budget is None else checked_budget(budget)
        try:
            system = self.system_prompt().strip()
        except Unreadable:
            system = ""  # `persona_problem` reports it; the memory is still worth having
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
