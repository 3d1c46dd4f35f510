"""For the runtimes that put an index in the prompt, and let the model read the topics that it links."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar
from urllib.parse import unquote

from memory.core import files
from memory.core.caches import by_text
from memory.core.config.agent_config import Config
from memory.core.errors import Unreadable
from memory.core.markdown.elements import elements
from memory.core.messages import quoted
from memory.core.prompt.cut import Cut
from memory.core.runtimes import front_matter_faults
from memory.core.runtimes.base import Delivery, Fault, Reach, Runtime
from memory.core.text import Decoded, decode

_FILE_LINK = re.compile(r"(?![a-z][a-z0-9+.-]*:|/|~)([^#?]+\.md)(?:[#?].*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Index(Delivery):
    """The delivery of an index file. This base class delivers all of it."""

    folder: Path = Path()
    topics: tuple[str, ...] = ()

    @classmethod
    def delivered(cls, text: str, file: Decoded) -> str:
        """The text that `cut` would give, without counting its tokens."""
        return text

    def faults(self, text: str, cut: Cut) -> Iterator[Fault]:
        yield from front_matter_faults.found_in(text)
        for number, target in _links(text):
            if not os.path.lexists(self.folder / target):
                message = (
                    f"This links to {quoted(target)}, but there is no such file. Correct or remove the link."
                )
                yield Fault(number, target, message)
        for topic in self.topics:
            if _line_that_names(cut.text, topic):
                continue
            line = _line_that_names(text, topic)
            consequence = "so the model does not know about it"
            if line in cut.dropped_lines:
                message = f"The link to the topic {quoted(topic)} is left out of the prompt, {consequence}."
                yield Fault(line, f"{topic} below the cut", message)
            else:
                message = f"The index does not link the topic {quoted(topic)}, {consequence}."
                yield Fault(None, topic, message)


@dataclass(frozen=True)
class _Topic(Delivery):
    def faults(self, text: str, cut: Cut) -> Iterator[Fault]:
        return front_matter_faults.found_in(text)


@dataclass(frozen=True)
class WithTopics(Runtime):
    index_kind: ClassVar[type[Index]] = Index
    fitting_advice = (
        "MEMORY.md is an index. Details belong in topic files, which have no limit and are read on demand. "
        "Press “New topic file…” on the Memory tab and move a section there, or ask the agent to do so."
    )

    @property
    def on_demand_folder(self) -> Path:
        return self.folder

    def index_inputs(self) -> list[Path]:
        """The files and folders that `index_delivery` looks at."""
        raise NotImplementedError

    def index_delivery(self) -> Delivery:
        """Whether the index reaches the model, and why."""
        raise NotImplementedError

    def inputs(self, memory: str) -> list[Path]:
        if memory != self.main:
            return []
        folders = {(self.folder / name).parent for name in self.memories()}  # a new topic changes its folder
        return [*self.index_inputs(), *sorted(folders)]

    def delivery(self, memory: str, config: Config) -> Delivery:
        if memory != self.main:
            reason = f"This topic is read on demand. Only {self.main} is in the prompt."
            return _Topic(Reach.ON_DEMAND, reason, tuple(self._warnings_for(memory)))
        found = self.index_delivery()
        topics = self.memories()[1:] if os.path.lexists(self.folder / self.main) else []
        return self.index_kind(
            found.reach, found.reason, found.warnings, folder=self.folder, topics=tuple(topics)
        )

    def _warnings_for(self, topic: str) -> Iterator[str]:
        try:
            contents = files.read(self.folder / self.main)
            index = decode(contents.data, self.main) if contents else Decoded()
        except Unreadable:  # the index's own page says so
            return
        if _line_that_names(self.index_kind.delivered(index.text, index), topic):
            return
        if _line_that_names(index.text, topic):
            yield (
                f"The link to this topic in {self.main} is left out of the prompt, so the model does not "
                "know about it. Move the link up, and out of any comment."
            )
        else:
            yield (
                f"{self.main} does not link this topic, so the model does not know about it. Add a line "
                f"there that names {topic} and says when to read it."
            )


@by_text
def _links(text: str) -> list[tuple[int, str]]:
    """Each link to a markdown file by a relative path, with its line."""
    found = []
    for tag, number, _ in elements(text):
        if isinstance(tag, dict) and "Link" in tag:
            link = _FILE_LINK.fullmatch(unquote(tag["Link"]["dest_url"]))
            if link and link[1].isprintable():
                found.append((number, link[1]))
    return found


@by_text
def _link_lines(text: str) -> dict[str, int]:
    return {os.path.normpath(target): number for number, target in _links(text)}


def _line_that_names(text: str, topic: str) -> int | None:
    """A model finds a file by a link, by its bare name, and by its name in double brackets."""
    if linked := _link_lines(text).get(os.path.normpath(topic)):
        return linked
    name = re.escape(topic.removesuffix(".md"))
    found = re.search(rf"(?<![\w-]){name}\.md\b|\[\[{name}]]", text)
    return text.count("\n", 0, found.start()) + 1 if found else None
