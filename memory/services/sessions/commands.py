"""The work behind the agent's commands, whether they run on this machine or reach it through the API."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from memory.core.names import checked_session
from memory.core.prompt.agent_prompt import AgentPrompt
from memory.core.recall.cue import Cue
from memory.core.store.snapshot import Snapshot
from memory.core.text import turn_message
from memory.core.tools.definition import Result
from memory.core.tools.table import Group
from memory.core.tools.tidy_prompt import asking_to_mend
from memory.models import AgentRecord, Caller
from memory.services import access, transactions
from memory.services.access import Actor, OpenAgent
from memory.services.agents import open_agents
from memory.services.history import written_order
from memory.services.review import open_findings
from memory.services.sessions import buffers, calls, lifetime
from memory.services.sessions.calls import Recipient
from memory.services.sessions.named_memory import NamedMemory, prompt_from_files
from memory.services.writes import write_path

Name = Literal["read", "write", "prompt", "turn", "tool", "mcp", "tidy_prompt"]


@dataclass(frozen=True)
class Invocation:
    """One run of a command: its arguments and its input. Each command uses a few of these."""

    command: Name
    memory: str = ""
    user: str | None = None
    session: str | None = None
    budget: int | None = None
    text: str = ""
    base_version: str | None = None
    note: str = ""
    message: str | None = None  # None when a conversation starts
    from_hook: bool = False
    new_session: bool = False  # end any earlier session of this name first
    call: Any = None
    tools: Group = "all"
    news: bool = True  # whether a tool's answer reaches the model, and so may report decisions
    connection: str = ""  # tells one run of `mcp` from another


def run(agent: str | AgentRecord, actor: Actor, given: Invocation) -> Result:
    return or_from_files(lambda: run_on(agent, actor, given), agent, actor, given)


def or_from_files(
    usual: Callable[[], Result], agent: str | AgentRecord, actor: Actor, given: Invocation
) -> Result:
    """Run `usual`. A command that only reads is answered from the files if the database fails it."""
    target = NamedMemory(actor, agent, given.memory, given.user)
    if given.command in ("write", "tidy_prompt"):
        return usual()
    if given.command == "tool":
        return target.tool_or_from_files(usual, given.session or "", given.call, given.tools)

    def from_files(snapshot: Snapshot) -> Result:
        if given.command == "read":
            return {"text": snapshot.text, "warnings": _warnings(snapshot)}
        if given.command == "mcp":
            return {"read_only": actor.read_only}
        session = given.session if given.command == "prompt" else given.session or ""
        recipient = Recipient.HOOK if given.from_hook else Recipient.COMMAND
        query = turn_message(given.message or "")
        return _with_remarks(prompt_from_files(snapshot, session, given.budget, query, recipient), snapshot)

    return target.or_from_files(usual, from_files)


def run_on(agent: str | AgentRecord, actor: Actor, given: Invocation) -> Result:
    """Run a command with the database.

    A long-running command passes the agent's row, since its id changes if another agent gets the same name.
    """
    door = Caller.STDIO + given.connection if given.connection else ""
    actor = replace(actor, door=door) if actor.token else actor
    key = actor.connection_key if actor.token else door or access.COMMAND
    opened = NamedMemory(actor, agent, user=given.user).open(given.session or "", key)
    open_agents.require_folder(opened)
    match given.command:
        case "read":
            snapshot = open_agents.at_memory(opened, given.memory).snapshot
            return {"text": snapshot.text, "warnings": _warnings(snapshot)}
        case "write":
            opened = open_agents.at_memory(opened, given.memory, may_be_new=True)
            saved = write_path.save(opened, given.text, base_version=given.base_version, note=given.note)
            return {"report": saved.report}
        case "prompt":
            return _with_remarks(_prompt(opened, given), opened.snapshot)
        case "turn":
            return _with_remarks(_turn(opened, given), opened.snapshot)
        case "tool":
            acting = _acting(opened, given)
            return calls.call_tool(acting, given.session or "", given.call, given.tools, with_news=given.news)
        case "mcp":  # checked once, before the connection starts
            open_agents.require_agent(opened)
            checked_session(given.session or "")
            return {"read_only": not opened.may_edit}
        case "tidy_prompt":
            return {"text": tidy_prompt(opened)}


def tidy_prompt(agent: OpenAgent) -> str:
    """A prompt that asks the model to mend the findings in the memory that its tools write to."""
    findings = open_findings.in_text(agent) if agent.snapshot.has_file else []
    return asking_to_mend(agent.snapshot.text, findings)


def _prompt(agent: OpenAgent, given: Invocation) -> AgentPrompt:
    open_agents.require_agent(agent)
    query = turn_message(given.message or "")
    if given.session is None:
        items = buffers.load(agent, "").buffer.strongest_first
        cue = Cue(query, items, written_order=written_order.of(agent.snapshot))
        prompt, _ = agent.snapshot.served(cue, given.budget)
        return prompt
    recipient = Recipient.PROGRAM if given.connection else Recipient.COMMAND
    acting = _acting(agent, given)
    return calls.serve_prompt(acting, given.session, given.budget, recipient=recipient, message=query)


def _turn(agent: OpenAgent, given: Invocation) -> AgentPrompt:
    acting = _acting(agent, given)
    session = given.session or ""
    recipient = Recipient.HOOK if given.from_hook else Recipient.COMMAND
    if given.new_session and agent.may_edit:
        with transactions.writing():
            lifetime.end(agent, checked_session(session))
    if given.message is None:
        return calls.serve_prompt(acting, session, given.budget, recipient=recipient)
    return calls.begin_turn(acting, session, given.message, given.budget, recipient=recipient)


def _acting(agent: OpenAgent, given: Invocation) -> OpenAgent:
    """A token acts under its own name. Whoever runs commands on this machine acts as the agent."""
    if agent.actor.token:
        return agent
    return access.as_itself(agent, Caller.STDIO + given.connection if given.connection else access.COMMAND)


def _warnings(snapshot: Snapshot) -> list[str]:
    return [*snapshot.problems, *snapshot.warnings]


def _with_remarks(prompt: AgentPrompt, snapshot: Snapshot) -> Result:
    never = snapshot.delivery.reach.is_lost
    return {
        "prompt": asdict(prompt),
        "warnings": _warnings(snapshot),
        "undelivered": f"{snapshot.runtime.label}: {snapshot.delivery.reason}" if never else "",
    }
