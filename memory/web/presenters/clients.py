"""The clients that the Connect tab offers, in the order in which it shows them."""

from collections.abc import Callable
from dataclasses import dataclass

from memory.web.presenters import app_setups, program_setups
from memory.web.presenters.snippets import Snippet, Target

_APPS = "Apps"
_PYTHON = "Python"
_TYPESCRIPT = "TypeScript"


@dataclass(frozen=True)
class Client:
    group: str
    title: str
    snippets: Callable[[Target], list[Snippet]]
    about: str

    @property
    def is_app(self) -> bool:
        """Only an app's set-up depends on the machine. A program always goes through the server."""
        return self.group == _APPS

    @property
    def about_ticks(self) -> str:
        if self.about == _BY_TOOLS:
            return "It is also told to tick the buffer after each turn."
        return "Each turn ticks the buffer."


_IN_EVERY_TURN = "The model gets the memory in every turn, and tools to change it."
_BY_TOOLS = "The model gets tools, and is told to read the memory when a conversation starts."
_OWN_LOOP = "Your own code puts the memory in each request, and runs the model's tool calls."

CLIENTS = {
    "claude-code": Client(_APPS, "Claude Code", app_setups.claude_code, _IN_EVERY_TURN),
    "codex": Client(_APPS, "Codex", app_setups.codex, _BY_TOOLS),
    "vscode": Client(_APPS, "VS Code", app_setups.vscode, _BY_TOOLS),
    "claude-desktop": Client(_APPS, "Claude Desktop", app_setups.claude_desktop, _BY_TOOLS),
    "mcp": Client(_APPS, "Other MCP client", app_setups.other, _BY_TOOLS),
    "openai-agents": Client(_PYTHON, "OpenAI Agents SDK", program_setups.openai_agents, _IN_EVERY_TURN),
    "pydantic-ai": Client(_PYTHON, "Pydantic AI", program_setups.pydantic_ai, _IN_EVERY_TURN),
    "langchain": Client(_PYTHON, "LangChain", program_setups.langchain, _IN_EVERY_TURN),
    "python": Client(_PYTHON, "Plain Python", program_setups.python, _OWN_LOOP),
    "vercel-ai": Client(_TYPESCRIPT, "Vercel AI SDK", program_setups.vercel_ai, _IN_EVERY_TURN),
    "mastra": Client(_TYPESCRIPT, "Mastra", program_setups.mastra, _IN_EVERY_TURN),
    "wunderland": Client(_TYPESCRIPT, "Wunderland's library", program_setups.wunderland, _IN_EVERY_TURN),
    "typescript": Client(_TYPESCRIPT, "Plain TypeScript", program_setups.typescript, _OWN_LOOP),
    "curl": Client("Any language", "curl", program_setups.curl, _OWN_LOOP),
}
