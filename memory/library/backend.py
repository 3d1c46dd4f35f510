"""What an `Agent` works through: a server (`remote.py`), or this machine's files (`local.py`)."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol

from memory.core.prompt.agent_prompt import AgentPrompt
from memory.core.tools.definition import Result

if TYPE_CHECKING:
    from memory.library.local import LocalWorkspace


class Backend(Protocol):
    @property
    def agent_id(self) -> str: ...

    def call_tool(self, call: object, *, news: bool = True) -> Result:
        """With `news`, the answer also tells of the decisions on the caller's proposals."""

    def prompt(self, budget: int | None, message: str) -> AgentPrompt: ...

    def turn(self, message: str, budget: int | None, earlier: Sequence[str]) -> AgentPrompt: ...

    def for_user(self, user: str) -> "Backend": ...

    def for_session(self, session: str) -> "Backend": ...

    def close(self) -> None: ...


def local_backend(needed_by: str) -> "type[LocalWorkspace]":
    """The library's only way to the code that works without a server, which the client package lacks."""
    if find_spec("memory.library.local") is None:
        raise ImportError(
            f"{needed_by} works without a server, so it needs the full package, and only "
            "wunderland-memory-client is installed. Use Agent.connect(url, token), or run this in a checkout "
            "of Wunderland Memory: pip uninstall -y wunderland-memory-client && pip install ."
        )
    from memory.library.local import LocalWorkspace

    return LocalWorkspace
