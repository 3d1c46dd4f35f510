from typing import Any

from django.core.management.base import CommandParser

from memory.management.base import WunderlandCommand, add_agent, add_session
from memory.mcp.connection import Connection
from memory.services import access
from memory.services.agents import opening
from memory.services.sessions import lifetime


class Command(WunderlandCommand):
    help = "Serve an agent's tools over MCP on standard input and output."

    def add_arguments(self, parser: CommandParser) -> None:
        add_agent(parser)
        add_session(parser)
        parser.add_argument(
            "--tools", choices=["memory", "buffer", "all"], default="all", help="default: all"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        agent = opening.open_agent(options["agent"], self.owner())
        opening.require_folder(agent)
        session = lifetime.checked_session(options["session"])
        door = access.new_stdio_door()
        from memory.mcp import stdio

        def reopen() -> access.OpenAgent:
            return access.as_itself(opening.open_record(agent.record, agent.actor), door)

        stdio.serve(Connection(reopen, session), options["tools"])
