"""The example agents: adding them, playing their script, and removing them again."""

import json
import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import yaml

from memory.core import files
from memory.core.buffer.model import Buffer, BufferResult
from memory.core.config.agent_config import CONFIG_NAME
from memory.core.errors import AlreadyExists, NotFound
from memory.core.markdown.equivalence import statement
from memory.core.names import DEFAULT_SESSION
from memory.core.recall.cue import Cue
from memory.core.recall.ranking import MATCHES
from memory.core.runtimes.base import NO_CONFIG, Candidate
from memory.core.runtimes.registry import runtime_named
from memory.core.runtimes.rules import Rules
from memory.core.store import discovery
from memory.core.store.catalog import Catalog, make_folder
from memory.core.text import split_lines
from memory.core.tools import table
from memory.core.tools.definition import Result
from memory.models import AgentRecord, Policy, Role
from memory.services import access, decisions_file
from memory.services.access import Actor, OpenAgent, as_itself
from memory.services.agents import (
    added_agents,
    agent_settings,
    fleet,
    lifecycle,
    open_agents,
    shared_memories,
)
from memory.services.index import catch_up, scan
from memory.services.sessions import buffers, calls
from memory.services.writes import write_path

_MARKER = ".example"  # a folder without this file is never removed, whatever the database says
_SCRIPT_TAG = "demo-day"


@dataclass(frozen=True)
class Example:
    id: str
    config: dict[str, Any]
    versions: list[str]  # oldest first
    policy: str = Policy.OPEN
    tool_edits: list[str] = field(default_factory=list)  # lines that the agent itself then appends
    items: list[list[Any]] = field(default_factory=list)  # the buffer's: content, type, priority and tags
    shared: dict[str, str] = field(default_factory=dict)  # the texts of its shared memories, by name
    users: dict[str, list[dict[str, str]]] = field(default_factory=dict)  # the agent's edits to each user


@dataclass(frozen=True)
class Played:
    step: int
    steps: int
    turn: dict[str, Any]  # its speaker, words and tool
    answer: Result
    recalled: tuple[str, ...] = ()  # the left-out facts that the query recalled


@cache
def examples() -> dict[str, Any]:
    return dict(yaml.safe_load(Path(__file__).with_name("examples.yaml").read_bytes()))


def add(actor: Actor) -> None:
    """Add any missing examples, and refill the buffers that have become empty."""
    access.require_admin(actor)
    for fields in examples()["agents"]:
        example = Example(**fields)
        try:
            agent = _create(example, actor)
        except AlreadyExists:
            agent = open_agents.open_agent(example.id, actor)
        if example.items and (agent.snapshot.location.folder / _MARKER).exists():
            buffers.change(agent, DEFAULT_SESSION, partial(_fill_if_empty, example))
    for member in examples()["project"]["agents"]:
        _add_other_runtime(member, actor)


def remove(actor: Actor) -> int:
    """Delete the examples' folders and their history."""
    access.require_admin(actor)
    records = list(fleet.in_use().filter(example=True))
    agents = [record for record in records if not record.is_shared]
    shared = [record for record in records if record.is_shared]
    for record in agents:
        folder = Path(record.path).parent
        if (folder / _MARKER).exists():
            if not record.kind.documented:
                discovery.unregister(record.folder)
            with files.writing_to(folder):
                shutil.rmtree(folder)
        if not folder.exists():
            record.delete()
    for record in shared:
        # A shared memory stays if any remaining agent uses it.
        if not shared_memories.getting_named(record.folder).exists():
            with files.writing_to(Path(record.path)):
                Path(record.path).unlink(missing_ok=True)
            with suppress(OSError):
                Path(record.root).rmdir()
            record.delete()
    fleet.in_use().filter(example=True).update(example=False)
    return len(agents)


def play(agent: OpenAgent, step: int) -> Played:
    """Play one turn of the scripted conversation, through the real tools."""
    agent.require(Role.EDITOR)
    script = examples()["script"]
    if not (agent.record.example and agent.snapshot.runtime.documented) or not 1 <= step <= len(script):
        raise NotFound("Only the example agents have a script, and it has no such turn.")
    turn = script[step - 1]
    if turn["tool"] == "build_prompt":
        return Played(step, len(script), turn, {"success": True}, _recalled(agent, turn["words"]))
    tagged = [item for item in buffers.load(agent, "").buffer.items if _SCRIPT_TAG in item.tags]
    if step == 1:
        for item in tagged:  # left from the last time that the script was played
            buffers.change(agent, "", partial(Buffer.remove, item_id=item.id))
    stored = tagged[0].id if tagged else ""
    arguments = {
        name: stored if value == "STORED" else value for name, value in turn.get("arguments", {}).items()
    }
    call = {"name": turn["tool"], "input": arguments}
    answer = table.answer(lambda: calls.call_tool(as_itself(agent, access.SCRIPT), "", call))
    return Played(step, len(script), turn, answer)


def _recalled(agent: OpenAgent, query: str) -> tuple[str, ...]:
    """The left-out facts that `query` recalls.

    The recall is not logged, so that the example keeps showing as a memory that is over its limit.
    """
    snapshot = agent.snapshot
    prompt = snapshot.prompt(snapshot.text, Cue(query, buffers.load(agent, "").buffer.strongest_first))
    left_out = set(snapshot.cut(snapshot.text).dropped_lines)
    reasons = prompt.persistent.choice.reasons if prompt.persistent.choice else ()
    lines = split_lines(snapshot.text)
    return tuple(
        statement(lines[number - 1])
        for number, reason in reasons
        if number in left_out and reason.startswith(MATCHES)
    )


def _create(example: Example, actor: Actor) -> OpenAgent:
    location = Catalog().new(example.id)
    make_folder(location)
    author = replace(actor, name="example")
    for name, text in example.shared.items():
        with suppress(AlreadyExists):
            shared = lifecycle.create_shared(name, author, text)
            _mark_as_example(shared.record, shared.record.policy)
    with files.writing_to(location.folder):
        (location.folder / _MARKER).touch()
        files.replace(location.folder / CONFIG_NAME, json.dumps(example.config, indent=2).encode() + b"\n")
    memory, _ = catch_up.observe(location, new=True)
    agent = open_agents.open_record(memory.agent, author)
    _mark_as_example(agent.record, Policy.OPEN)  # so that the default policy holds none of these saves
    for text in example.versions:
        agent = write_path.save(agent, text).agent
    _mark_as_example(agent.record, example.policy)
    for line in example.tool_edits:
        _edit(agent, {"append": line})
    for user, edits in example.users.items():
        for edit in edits:
            _edit(open_agents.at_user(open_agents.reopened(agent), user), edit)
    return agent


def _edit(agent: OpenAgent, arguments: dict[str, str]) -> None:
    calls.call_tool(as_itself(agent, access.SCRIPT), "", {"name": "edit_working_memory", "input": arguments})


def _add_other_runtime(example: dict[str, Any], actor: Actor) -> None:
    catalog = Catalog()
    root = catalog.environment.roots[0]
    folder = root / f".{example['id']}"  # hidden, so that it is not taken for an agent's folder
    if catalog.is_taken(example["id"]) or folder.exists():
        return
    _write(folder, {_MARKER: "", **example["files"]})
    kind = runtime_named(example["runtime"])
    runtime = Rules.example(folder, example["files"]) if kind is Rules else kind(folder, folder / NO_CONFIG)
    candidate = Candidate(runtime, example["id"], example["name"], example["description"])
    agent = added_agents.add(actor, candidate, with_root=root)
    _mark_as_example(agent.record, Policy.OPEN)
    project = examples()["project"]
    AgentRecord.objects.filter(pk=agent.record.pk).update(project=project["id"], project_name=project["name"])
    _write(folder, example.get("later_files", {}))
    scan.scan([agent.record.folder])


def _mark_as_example(record: AgentRecord, policy: str) -> None:
    with decisions_file.changing():
        AgentRecord.objects.filter(pk=record.pk).update(example=True, policy=policy, original=None)
    record.labels.add(agent_settings.label("examples"))


def _write(folder: Path, texts: dict[str, str]) -> None:
    with files.writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            files.replace(folder / name, text.encode())


def _fill_if_empty(example: Example, buffer: Buffer) -> BufferResult:
    if not buffer.items:
        for item in example.items:
            buffer.store(*item)
    return BufferResult()
