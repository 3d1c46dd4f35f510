"""`Connection`, through which an MCP transport reaches its client's agent."""

from collections.abc import Callable
from dataclasses import dataclass, field

from memory.core.tools.definition import Result
from memory.core.tools.parallel_calls import ParallelCalls


@dataclass(frozen=True)
class Connection:
    """How a transport reaches its client's agent. Over HTTP, each request has its own."""

    call_tool: Callable[[object], Result]
    read_memory: Callable[[], str]
    prompt: Callable[[], str]
    tidy_prompt: Callable[[], str]
    read_only: bool = False
    parallel: ParallelCalls = field(default_factory=ParallelCalls)
