"""Creates a topic: an extra memory file that the agent's model reads on demand."""

from dataclasses import dataclass
from functools import partial
from urllib.parse import quote

from memory.core.errors import AlreadyExists, InvalidInput
from memory.core.merge import rearrange
from memory.core.messages import quoted
from memory.core.runtimes.topics import WithTopics
from memory.core.store.snapshot import Snapshot
from memory.core.text import accept, join_lines, split_lines
from memory.core.writes.changes import Change, Revised
from memory.models import Role
from memory.services.access import OpenAgent
from memory.services.agents import open_agents
from memory.services.writes import write_path
from memory.services.writes.request import Transform, WriteRequest


@dataclass(frozen=True)
class _NewFile(Change):
    text: str

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        if snapshot.has_file:  # the agent has written it since the name was checked
            raise _taken(snapshot.location.memory)
        return Revised(self.text)


def is_indexed(agent: OpenAgent) -> bool:
    """Whether the model learns of a topic only from a link in the main memory."""
    return isinstance(agent.snapshot.runtime, WithTopics)


def create(agent: OpenAgent, typed_name: str, text: str, about: str = "") -> list[write_path.Saved]:
    """Write the topic, and then its link if the runtime has an index. `about` follows the link."""
    agent.require(Role.EDITOR)
    open_agents.require_folder(agent)
    runtime = agent.snapshot.runtime
    if runtime.on_demand_folder is None:
        raise InvalidInput(f"{agent.id} has no topic files. Write in {runtime.main} instead.")
    title = typed_name.strip().removesuffix(".md")
    folder = runtime.on_demand_folder.relative_to(runtime.folder).parts
    name = "/".join([*folder, f"{title}.md"])
    # Either character would end the path in a link.
    if not runtime.may_have(name) or "#" in name or "?" in name:
        raise InvalidInput(
            f"{quoted(typed_name)} cannot be a file's name. Use a plain name such as “orders”."
        )
    if name.casefold() in map(str.casefold, [*runtime.in_prompt, *runtime.memories()]):
        raise _taken(name)
    text = accept(text)
    if not text.strip():
        raise InvalidInput("The topic has no text. Write at least one line.")
    label = title.replace("[", r"\[").replace("]", r"\]")
    link = accept(" ".join(f"- [{label}]({quote(name)}){about.strip() and ':'} {about}".split()))

    topic = open_agents.at_memory(agent, name, may_be_new=True)
    saved = [
        write_path.write(topic, WriteRequest(_NewFile(join_lines(split_lines(text))), "Created a topic"))
    ]
    if is_indexed(agent):
        index = open_agents.at_memory(agent, runtime.main)
        change = Transform(partial(_with_link, index.snapshot, link))
        saved.append(write_path.write(index, WriteRequest(change, "Linked a new topic")))
    return saved


def _with_link(index: Snapshot, link: str, text: str) -> str:
    """The link goes at the end, unless the prompt would leave it out there."""
    lines = [*split_lines(text), link]
    cut = index.cut(join_lines(lines))
    if len(lines) in (*cut.dropped_lines, *cut.ignored_lines):
        return rearrange.with_first(text, [link])
    return join_lines(lines)


def _taken(name: str) -> AlreadyExists:
    return AlreadyExists(f"This agent already has a file called {quoted(name)}. Choose another name.")
