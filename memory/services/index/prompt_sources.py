"""The one list of what feeds an agent's prompts: its memories, its buffers and its instructions.

The list of agents, Overview, `lint`, "Why did it forget?" and purge all ask it. A file that a runtime loads
beside the memories needs only an entry in `Runtime.instruction_files`. A project's rules feed each agent of
a client that loads them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from django.db.models import Q, QuerySet

from memory.core import files
from memory.core.errors import Unreadable
from memory.core.messages import short_path
from memory.core.prompt.cut import HEADING, Cut, limit_for
from memory.core.prompt.parts import MemoryPart, excess
from memory.core.runtimes.cut_modes import View
from memory.core.runtimes.rules_loading import Checkout
from memory.core.runtimes.rules_survey import CLIENTS
from memory.core.runtimes.rules_surveyor import SHARED_NAMES
from memory.core.runtimes.runtime_config import real
from memory.core.store import discovery, links
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.core.text import decode
from memory.models import AgentRecord, LiveBuffer, MemoryRecord
from memory.services.index import project_rules


@dataclass(frozen=True)
class Instructions:
    """A text in the prompt that people write, and that is not one of the agent's memories."""

    title: str
    path: Path
    text: str = ""
    problem: str = ""  # why it could not be read
    is_rules: bool = False  # rules get their findings under the project's rules agent, and not here
    is_personal: bool = False  # such as a global CLAUDE.md, whose lines only an admin is shown


@dataclass(frozen=True)
class PromptSources:
    """With a user's snapshot, what feeds that user's prompts. Otherwise, what feeds any of the agent's."""

    record: AgentRecord
    snapshot: Snapshot

    @property
    def scope(self) -> Q:
        """A filter for the buffers and the activity log."""
        user = self.snapshot.location.user
        return Q(agent=self.record, end_user__name=user) if user else Q(agent=self.record)

    def memories(self) -> QuerySet[MemoryRecord]:
        """The agent's own and its users'. A shared memory belongs to an `AgentRecord` of its own."""
        return self.record.memories.filter(self.scope | Q(end_user=None))

    def memory_files(self) -> Iterator[Location]:
        """The agent's own and all its users', as they are on the disk, whether or not they have rows."""
        location = self.snapshot.location
        return chain(location.of_each_memory(), location.of_each_user())

    def read_only_memories(self) -> list[tuple[MemoryPart, Cut]]:
        """The shared memories, and for a user the agent's own, as a prompt with no message has them."""
        snapshot = self.snapshot
        if not snapshot.beside or snapshot.error or snapshot.gone:
            return []
        return snapshot.division(snapshot.text).rows[:-1]

    def room_for_users(self) -> int | None:
        """The most tokens that a user's memory may have before lines are left out of that user's prompt."""
        snapshot = self.snapshot
        if snapshot.location.user or not self.record.user_count:
            return None
        as_a_user = replace(snapshot, location=snapshot.location.of_user("anyone"))
        # The excess over a budget of 0 is the total size of the other parts and the heading above them.
        taken = excess(as_a_user.parts("")[:-1], 0, snapshot.counter) or snapshot.counter.count(
            f"{HEADING}\n"
        )
        return limit_for(as_a_user.budget_of_limit(View.STANDARD)) - taken

    def buffers(self) -> QuerySet[LiveBuffer]:
        """The buffers, including those of ended sessions that have not been deleted yet."""
        return LiveBuffer.objects.filter(self.scope)

    def instructions(self) -> Iterator[Instructions]:
        """The system prompt, and the runtime's other files. Those of a synced agent stay on its machine."""
        location, config = self.snapshot.location, self.snapshot.config
        if config.system_prompt.strip():
            yield Instructions("the system prompt", location.config_path, config.system_prompt)
        for path in () if location.machine else location.runtime.instruction_files(config):
            try:
                if contents := files.read(links.instructions_target(location, path)):
                    yield Instructions(short_path(path), path, decode(contents.data, path.name).text)
            except Unreadable as error:
                yield Instructions(short_path(path), path, problem=str(error))
        if location.runtime.name in CLIENTS:
            yield from self._synced_rules() if location.machine else self._local_rules()

    def _local_rules(self) -> Iterator[Instructions]:
        """The rules that the client loads, read from the disk whether or not they have been added."""
        runtime = self.snapshot.runtime
        if (top := runtime.project) is None:
            return
        checkout = Checkout(top)
        added = discovery.rules_of(top)
        for read in checkout.loaded_by(runtime.name):
            if read.text is not None and (text := checkout.text_of(read.path)) is not None:
                path = real(read.path)
                name = path.relative_to(top).as_posix() if path.is_relative_to(top) else ""
                is_shared = name in SHARED_NAMES or bool(added and added.runtime.reads(name))
                yield Instructions(
                    short_path(read.path), read.path, text, is_rules=True, is_personal=not is_shared
                )

    def _synced_rules(self) -> Iterator[Instructions]:
        own = AgentRecord.objects.filter(project=self.record.project, machine=self.record.machine)
        if rules := project_rules.among(own) if self.record.project else None:
            loads = (load for load in rules.survey.loads if load.client_name == self.record.runtime)
            loaded = {each.memory for load in loads for each in load.entries if each.tokens is not None}
            for file in rules.files:
                if file.memory.name in loaded:
                    path = Path(file.memory.agent.path).parent / file.memory.name
                    yield Instructions(file.name, path, file.text, is_rules=True)


def describe_cut(part: MemoryPart, cut: Cut) -> str:
    """What a prompt leaves out of a read-only memory, such as "lines 3–9 of the shared memory rules"."""
    name = f"the shared memory {part.shared}" if part.shared else "the agent's own memory"
    return f"{cut.dropped_label} of {name}"
