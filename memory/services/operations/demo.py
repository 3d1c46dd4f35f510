"""The example agents: adding them, playing their script, and removing them again."""

import json
import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from memory.core import files
from memory.core.buffer.model import Buffer, BufferResult
from memory.core.config.agent_config import CONFIG_NAME
from memory.core.errors import AlreadyExists, NotFound
from memory.core.store.catalog import Catalog, make_folder
from memory.core.tools import table
from memory.core.tools.workspace import Result
from memory.models import AgentRecord, Role, Text
from memory.services import access
from memory.services.access import Actor, OpenAgent, as_itself
from memory.services.agents import agent_settings, fleet, opening
from memory.services.index import observing
from memory.services.operations.example_agents import EXAMPLES, Example
from memory.services.operations.example_script import SCRIPT, SCRIPT_TAG, STORED, Turn
from memory.services.sessions import buffers, calling, lifetime
from memory.services.writes import writing

_MARKER = ".example"  # a folder without it is never removed, whatever the database says


@dataclass(frozen=True)
class Played:
    step: int
    steps: int
    turn: Turn
    answer: Result


def add(actor: Actor) -> None:
    """Add the examples that are not there, and refill their buffers once those have run out."""
    access.require_admin(actor)
    for example in EXAMPLES:
        try:
            agent = _create(example, actor)
        except AlreadyExists:
            agent = opening.open_agent(example.id, actor)
        if (agent.snapshot.location.folder / _MARKER).exists():
            _fill_buffer(agent, example)


def remove(actor: Actor) -> int:
    """Delete the examples' folders and their history."""
    access.require_admin(actor)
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


def play(agent: OpenAgent, step: int) -> Played:
    """One turn of the scripted conversation, through the real tools."""
    agent.require(Role.EDITOR)
    if not agent.record.example or not 1 <= step <= len(SCRIPT):
        raise NotFound("Only the example agents have a script, and it has no such turn.")
    turn = SCRIPT[step - 1]
    tagged = [item for item in buffers.load(agent, "").buffer.items if SCRIPT_TAG in item.tags]
    if step == 1:
        for item in tagged:  # left from the last time that the script was played
            buffers.change(agent, "", partial(Buffer.remove, item_id=item.id))
    stored = tagged[0].id if tagged else ""
    arguments = {name: stored if value is STORED else value for name, value in turn.arguments.items()}
    call = {"name": turn.tool, "input": arguments}
    answer = table.answer(lambda: calling.call_tool(as_itself(agent, access.SCRIPT), "", call))
    return Played(step, len(SCRIPT), turn, answer)


def _create(example: Example, actor: Actor) -> OpenAgent:
    location = Catalog().new(example.id)
    make_folder(location)
    with files.writing_to(location.folder):
        (location.folder / _MARKER).touch()
        files.replace(location.folder / CONFIG_NAME, json.dumps(example.config, indent=2).encode() + b"\n")
    record, _ = observing.observe(location, new=True)
    agent = opening.open_record(record, replace(actor, name="example"))
    AgentRecord.objects.filter(pk=agent.record.pk).update(policy="open")  # whatever the default is
    for text in example.versions:
        agent = writing.save(agent, text).agent
    AgentRecord.objects.filter(pk=agent.record.pk).update(example=True, policy=example.policy)
    agent.record.labels.add(agent_settings.label("examples"))
    for line in example.tool_edits:
        call = {"name": "edit_working_memory", "input": {"append": line}}
        calling.call_tool(as_itself(agent, access.SCRIPT), "", call)
    return agent


def _fill_buffer(agent: OpenAgent, example: Example) -> None:
    def fill(buffer: Buffer) -> BufferResult:
        if not buffer.items:
            for item in example.items:
                buffer.store(*item)
        return BufferResult()

    if example.items:
        buffers.change(agent, lifetime.DEFAULT_SESSION, fill)
