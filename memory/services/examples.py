"""Adding the example agents, and removing them again."""

import json
import shutil
from pathlib import Path

from memory.core import files
from memory.core.buffer import Buffer, Outcome
from memory.core.catalog import Catalog
from memory.core.config import CONFIG_NAME
from memory.core.errors import AlreadyExists
from memory.core.examples import EXAMPLES, Example
from memory.models import AgentRecord, Source, Text
from memory.services import agents, buffers, fleet, writing
from memory.services.authors import Author
from memory.services.index import OpenAgent

_AUTHOR = Author("example", Source.COMMAND)
_MARKER = ".example"  # a folder without it is never removed, whatever the database says


def add() -> None:
    """Add the examples that are not there, and refill their buffers once those have run out."""
    for example in EXAMPLES:
        try:
            agent = _create(example)
        except AlreadyExists:
            agent = agents.open_agent(example.id)
        if (agent.snapshot.location.folder / _MARKER).exists():
            _fill_buffer(agent, example)


def remove() -> int:
    """Delete the examples' folders and their history."""
    records = list(fleet.under_roots().filter(example=True))
    for record in records:
        folder = Path(record.root, record.folder)
        if (folder / _MARKER).exists():
            with files.writing_to(folder):
                shutil.rmtree(folder)
        if folder.exists():
            AgentRecord.objects.filter(pk=record.pk).update(example=False)
        else:
            record.delete()
    Text.objects.filter(uses=None).delete()
    return len(records)


def _create(example: Example) -> OpenAgent:
    location = Catalog().new(example.id)
    with files.writing_to(location.folder):
        location.folder.mkdir(parents=True)
        (location.folder / _MARKER).touch()
        files.replace(location.folder / CONFIG_NAME, json.dumps(example.config, indent=2).encode() + b"\n")
    agent = writing.start(location, _AUTHOR, example.versions[0]).agent
    for text in example.versions[1:]:
        agent = writing.save(agent, text, _AUTHOR).agent
    AgentRecord.objects.filter(pk=agent.record.pk).update(example=True)
    return agent


def _fill_buffer(agent: OpenAgent, example: Example) -> None:
    def fill(buffer: Buffer) -> Outcome:
        for item in () if buffer.items else example.items:
            buffer.store(*item)
        return Outcome()

    if example.items:
        buffers.change(agent, buffers.DEFAULT_SESSION, fill)
