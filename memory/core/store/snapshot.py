"""A memory and its agent's config at one moment, and what is derived from them. Reading writes nothing."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property

from memory.core import files
from memory.core.config import agent_config
from memory.core.errors import InvalidInput, Unreadable
from memory.core.markdown.layout import Layout
from memory.core.prompt import fitting
from memory.core.prompt.agent_prompt import AgentPrompt
from memory.core.prompt.assembly import Prompt, active_context
from memory.core.prompt.counter import TokenCounter, counter_for
from memory.core.prompt.cut import Cut, Gauge, budget_for, limit_for
from memory.core.prompt.inputs import checked_budget
from memory.core.prompt.parts import OWN_LABEL, USERS_LABEL, Division, MemoryPart, divided, tokens_needed
from memory.core.recall import embedder
from memory.core.recall.cue import NO_CUE, Cue
from memory.core.runtimes.base import Delivery, Runtime
from memory.core.runtimes.cut_modes import View
from memory.core.runtimes.rules_survey import Surveyed
from memory.core.runtimes.standard import PERSONA_NAME, Standard
from memory.core.store import dead_paths, links, read_only_memories, user_folders
from memory.core.store.dead_paths import DeadPaths
from memory.core.store.location import Location, Stamps
from memory.core.store.read_only_memories import Neighbour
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
        stamps = location.stamps()  # taken first, so that a change during the read makes them stale
        config = load_config(location)
        if config.shared:
            stamps = location.stamps(config.shared)
        if location.user:  # most users have no file, and the users' folder may change constantly
            expected = expected and user_folders.has_written(location.folder, location.user)
        contents = None
        decoded = Decoded()
        error = None
        try:
            if location.runtime.reads(location.memory):
                contents = files.read_settled(links.memory_target(location), expected=expected)
            if contents:
                decoded = decode(contents.data, location.memory)
        except Unreadable as caught:
            error = caught
        return cls(location, stamps, config, contents, decoded, error)

    @property
    def name(self) -> str:
        """The agent's display name."""
        return self.config.name.strip() or self.location.title or self.location.name

    @property
    def runtime(self) -> Runtime:
        return self.location.runtime

    @property
    def layout(self) -> Layout:
        return self.runtime.layout

    @property
    def has_file(self) -> bool:
        return self.contents is not None or self.error is not None

    @cached_property
    def link_target(self) -> str:
        return links.leads_to(self.location)

    @property
    def gone(self) -> bool:
        """Whether the agent's folder has been deleted."""
        return not self.location.listed and not self.has_file

    def is_current(self) -> bool:
        """Whether the memory file is still as it was read."""
        stamp = self.contents.stamp if self.contents else None
        if self.error is not None or files.stamp(self.location.memory_path) == stamp:
            return True
        return stamp is None and not self.runtime.reads(self.location.memory)

    @cached_property
    def rules_file(self) -> Surveyed | None:
        """What git has of the file, if it is one of a checkout's rules. None for any other memory."""
        return self.runtime.rules_file(self.location.memory)

    @property
    def has_uncommitted_rules(self) -> bool:
        if self.rules_file is None or self.error:
            return False
        return self.rules_file.digest != (self.version if self.has_file else "")

    @property
    def template(self) -> str:
        return self.runtime.template if self.config.template is None else self.config.template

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
    def counter(self) -> TokenCounter:
        return counter_for(self.config.model, self.location.environment)

    @cached_property
    def view(self) -> View:
        return View.of(self.runtime)

    @cached_property
    def delivery(self) -> Delivery:
        """What the agent's own runtime does with this memory."""
        delivery = self.runtime.delivery(self.location.memory, self.config)
        report = self.location.profile and self.location.profile.reports.get(self.location.memory)
        return report.applied_to(delivery) if report else delivery

    @cached_property
    def dead_paths(self) -> DeadPaths:
        if self.location.profile:
            return self.location.profile.dead_paths
        path = self.location.dead_paths_file
        return dead_paths.read(path) if path else {}

    def delivery_in(self, view: View) -> Delivery:
        if view is self.view:
            return self.delivery
        return view.applied_to(self.runtime).delivery(self.location.memory, self.config)

    @property
    def injected(self) -> bool:
        return self.delivery.reach.is_injected

    @property
    def unheeded_config(self) -> str:
        """Why the agent's runtime does not read the config that we found. Empty if it does."""
        return self.runtime.unheeded_config if isinstance(self.runtime, Standard) else ""

    @property
    def sealed(self) -> bool:
        return isinstance(self.runtime, Standard) and self.runtime.sealed

    @property
    def problems(self) -> list[str]:
        missing = [each.why_missing for each in self.beside if each.why_missing]
        return [*([str(self.error)] if self.error else []), *self.config.problems, *missing]

    @property
    def warnings(self) -> list[str]:
        """Warnings about file formats that we can read but runtimes cannot."""
        utf16 = f"{self.location.memory} is UTF-16, which runtimes cannot read. Saving converts it to UTF-8."
        return [*([utf16] if self.decoded.needs_conversion else []), *self.delivery.warnings]

    def budget_in(self, view: View, wanted: int | None = None) -> int:
        """The budget that applies: `wanted`, or else the agent's own."""
        if wanted is None:
            own = None if view is View.RUNTIME and self.unheeded_config else self.config.budget
            return own or view.default_budget(self.runtime, self.location.environment)
        if not self.runtime.documented:
            raise InvalidInput(f"{self.runtime.title} has no token budget. Leave the budget out.")
        return checked_budget(wanted)

    def cut(self, text: str, budget: int | None = None, view: View | None = None) -> Cut:
        """`text` as this agent would get it, if it were the memory."""
        view = view or self.view
        if view is View.STANDARD and self.is_divided:
            return self.division(text, budget).cuts[self.location.memory]
        return self.delivery_in(view).cut(
            text, self.decoded, self.budget_of_limit(view, budget), self.counter
        )

    def gauges(self, cut: Cut, division: Division | None = None) -> tuple[Gauge, ...]:
        """The size that people are shown, against the limit that they set.

        Pass `division` if shared memories or a user's memory count toward the same limit.
        """
        estimated = self.counter.estimated
        if division:
            return (Gauge(tokens_needed(division.parts, self.counter), division.limit, "token", estimated),)
        if self.runtime.documented:
            # Wunderland's limit is set in tokens, but it counts characters, which needs no estimate.
            counts_tokens = all(gauge.unit == "token" for gauge in cut.gauges)
            return (Gauge(limit_for(cut.fitting_budget), cut.limit, "token", estimated and counts_tokens),)
        return cut.gauges

    @property
    def is_divided(self) -> bool:
        """Whether our prompt has other memories within the same limit."""
        return bool(self.location.user or self.config.shared)

    @cached_property
    def beside(self) -> list[Neighbour]:
        return read_only_memories.beside(self.location, self.config)

    def parts(self, text: str) -> list[MemoryPart]:
        """The memories within the limit, with `text` as this one, which comes last."""
        own = MemoryPart(self.location.memory, USERS_LABEL if self.location.user else OWN_LABEL, text)
        return [*(each.part for each in self.beside if each.part.text), own]

    def division(self, text: str, budget: int | None = None, cue: Cue = NO_CUE) -> Division:
        return divided(self.parts(text), self.budget_of_limit(View.STANDARD, budget), self.counter, cue)

    def found(self, cue: Cue, text: str | None = None) -> Cut:
        """The facts that match a search. `text` is a read-only memory to search in place of this one."""
        with self.storing_vectors(self.text):
            text = self.text if text is None else text
            return fitting.found(text, self.budget_of_limit(View.STANDARD), self.counter, cue)

    def storing_vectors(self, text: str) -> AbstractContextManager[None]:
        """A block in which new vectors are stored, unless `text` is a draft or the files have changed."""

        def is_saved() -> bool:
            is_draft = self.error is not None or text != self.text
            return not is_draft and self.location.stamps(self.config.shared).values == self.stamps.values

        return embedder.storing(is_saved)

    def with_limit(self, tokens: int) -> "Snapshot":
        """As if `workingMemoryTokens` were set to this."""
        return replace(self, config=replace(self.config, limit=max(tokens, 1)))

    def budget_of_limit(self, view: View, wanted: int | None = None) -> int:
        """The budget of which the memory's limit is 5%. Only our own prompt knows `workingMemoryTokens`."""
        budget = self.budget_in(view, wanted)
        return budget_for(self.config.limit) if self.config.limit and view is View.STANDARD else budget

    def system_prompt(self) -> str:
        if self.config.system_prompt.strip() or not self.runtime.documented:
            return self.config.system_prompt
        contents = files.read(links.persona_target(self.location))
        return decode(contents.data, PERSONA_NAME).text if contents else ""

    def persona_problem(self) -> str:
        try:
            self.system_prompt()
        except Unreadable as error:
            return f"The system prompt is missing. {error}"
        return ""

    @cached_property
    def carried(self) -> list["Snapshot"]:
        """The agent's writable memories that are in our prompt, in the prompt's order."""
        if self.location.user:
            return [self]
        snapshots = []
        for name in self.runtime.in_prompt:
            if name == self.location.memory:
                snapshots.append(self)
            elif (
                other := Snapshot.take(self.location.of(name), expected=False)
            ).contents and not other.error:
                snapshots.append(other)
        return [each for each in snapshots if each.delivery_in(View.STANDARD).reach.is_injected]

    def prompt(self, text: str, cue: Cue = NO_CUE, budget: int | None = None) -> Prompt:
        """The whole prompt, with `text` as this memory. Other runtimes know no cue, and cut as they do."""
        try:
            system = self.system_prompt().strip()
        except Unreadable:
            system = ""  # `persona_problem` reports it. The prompt should still have the memory
        with self.storing_vectors(text):
            division = self.division(text, budget, cue) if self.is_divided else None
            if division:
                own = division.cuts[self.location.memory]
            elif cue.message and self.runtime.documented:
                own = fitting.delivered(text, self.budget_of_limit(View.STANDARD, budget), self.counter, cue)
            else:
                own = self.cut(text, budget, View.STANDARD)
        memories = {
            each.location.memory: own if each is self else each.cut(each.text) for each in self.carried
        }
        budget = self.budget_in(View.STANDARD, budget)
        active = active_context(cue.items, budget, self.counter)
        return Prompt(
            budget, self.counter.name, system, own, division.cuts if division else memories, active, division
        )

    def served(self, cue: Cue = NO_CUE, budget: int | None = None) -> tuple[AgentPrompt, Prompt]:
        """The prompt in the form that programs get, and the same prompt in its parts."""
        prompt = self.prompt(self.text, cue, budget)
        its_budget = self.budget_of_limit(View.RUNTIME, budget)
        section = self.delivery_in(View.RUNTIME).section(self.text, self.decoded, its_budget, self.counter)
        return prompt.for_agent(section), prompt


def load_config(location: Location) -> agent_config.Config:
    if location.profile:
        return location.profile.config
    if not location.runtime.documented:
        return agent_config.Config()
    try:
        return agent_config.load(links.config_target(location))
    except Unreadable as error:
        return agent_config.Config(problems=(str(error),))
