"""The shapes that the OpenAPI document promises."""

from typing import Any, Literal

from ninja import Schema
from pydantic import ConfigDict, Field

from memory.api.strict_parameters import Body
from memory.core.tools.table import TOOLS, Group
from memory.services.sessions import commands


class Problem(Schema):
    model_config = ConfigDict(extra="allow")

    code: str
    message: str


class Failure(Schema):
    success: Literal[False]
    error: Problem


class Answer(Schema):
    success: bool
    output: dict[str, Any] | None = None
    error: Problem | None = None


class Toolset(Schema):
    instructions: str
    tools: list[dict[str, Any]]


class AgentSummary(Schema):
    id: str
    name: str
    path: str
    tokens: int
    token_limit: int
    truncated: bool
    estimated: bool
    problem: str | None
    runtime: str
    machine: str | None
    memories: list[str]


class PersistentMemory(Schema):
    text: str
    tokens: int
    limit: int
    truncated: bool
    dropped_lines: list[int]


class CarriedMemory(Schema):
    name: str
    tokens: int
    truncated: bool
    dropped_lines: list[int]


class Prompt(Schema):
    text: str
    counter: str
    runtime_section: str
    persistent: PersistentMemory
    memories: list[CarriedMemory]
    stable: str
    recalled: str


class Turn(Body):
    message: str = Field("", description="What the user said. It is not stored.")
    budget: int | None = None


class NewTurn(Turn):
    earlier: list[str] = Field(
        [], description="The user's previous messages, oldest first, if this session missed them."
    )


class Invocation(Body):
    command: commands.Name
    memory: str = ""
    user: str | None = None
    session: str | None = None
    budget: int | None = None
    text: str = ""
    base_version: str | None = None
    note: str = ""
    message: str | None = None
    from_hook: bool = False
    new_session: bool = False
    call: Any = None
    tools: Group = "all"
    news: bool = True
    connection: str = Field("", pattern="^[0-9a-f]{0,16}$")


class Finding(Schema):
    kind: str
    line: int | None
    message: str


class Proposal(Schema):
    id: int
    status: str
    author: str
    created_at: str
    version: str
    content: str
    findings: list[Finding]
    decided_by: str | None
    reason: str


class Measured(Schema):
    version: str
    tokens_used: int
    token_limit: int
    headroom: int
    truncated: bool
    lines_dropped: int
    dropped_lines: list[int]
    findings: list[Finding]
    notes: list[str]


class ProposalNews(Schema):
    id: int
    status: str
    reason: str


class ReadOnlyMemory(Schema):
    name: str
    content: str


class Memory(Measured):
    content: str
    read_only: list[ReadOnlyMemory] = Field(
        [], description="The shared memories that the agent gets. For a user, also the agent's own memory."
    )
    proposals: list[ProposalNews]


class NewMemory(Body):
    content: str


class RelatedLine(Schema):
    line: int
    text: str


class Written(Measured):
    status: str
    lines_removed: int
    removed: list[str]
    related: list[RelatedLine] = Field(description="The older lines that are closest to the added ones.")
    proposal_id: int | None


class Item(Schema):
    item_id: str
    content: str
    buffer_type: str
    priority: str
    tags: list[str]
    activation: float
    age_ticks: int


class Pair(Schema):
    item_ids: list[str]
    shared_tags: list[str]
    activation_gap: float


class Buffer(Schema):
    item_count: int
    capacity: int
    load: float
    load_level: str
    full: bool
    items: list[Item]
    interference_pairs: list[Pair]


class Version(Schema):
    id: int
    version: str
    number: int
    author: str
    source: str
    created_at: str
    note: str
    tokens: int
    token_change: int
    deleted: bool
    content: str


def answers(success: object) -> dict[Any, Any]:
    return {200: success, frozenset({400, 401, 403, 404, 409, 413, 422, 429, 503}): Failure}


IF_MATCH = {
    "in": "header",
    "name": "If-Match",
    "required": False,
    "schema": {"type": "string", "default": ""},
}

# The tool table checks a call itself, so that every door refuses in the same words.
TOOL_CALL = {
    "required": True,
    "content": {
        "application/json": {
            "examples": {
                "read": {"value": {"name": "read_working_memory"}},
                "append": {"value": {"name": "edit_working_memory", "input": {"append": "- Likes tea"}}},
            },
            "schema": {
                "oneOf": [
                    {
                        "title": tool.name,
                        "description": tool.description,
                        "type": "object",
                        "properties": {"name": {"const": tool.name}, "input": tool.schema},
                        "required": ["name", "input"] if "required" in tool.schema else ["name"],
                    }
                    for tool in TOOLS.values()
                ]
            },
        }
    },
}
