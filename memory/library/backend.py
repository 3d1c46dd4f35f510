"""What an `Agent` works through: a server (`remote.py`), or this machine's files (`local.py`)."""

import json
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
            f"{needed_by} needs the full package, but `memory` comes from wunderland-memory-client, which "
            f"works only through a server. Use Agent.connect, or {_how_to_get_the_full_package()}"
        )
    from memory.library.local import LocalWorkspace

    return LocalWorkspace


def _how_to_get_the_full_package() -> str:
    """It is in no registry, so a command with only its name could install a stranger's package."""
    from importlib.metadata import distributions  # slow to import

    uninstall = "pip uninstall -y wunderland-memory-client"
    if find_spec("wunderland_site"):
        return f"remove the client, which hides the full package that is already installed: {uninstall}"
    for client in distributions(name="wunderland-memory-client"):
        origin = json.loads(client.read_text("direct_url.json") or "{}")
        if vcs := origin.get("vcs_info"):
            source = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
            return f'run: {uninstall} && pip install "wunderland-memory @ {source}"'
    return f"run this in a checkout of Wunderland Memory: {uninstall} && pip install ."
