from functools import partial
from typing import Any

from django.core.management.base import CommandParser

from memory.management.base import WunderlandCommand, add_agent, add_session
from memory.mcp.caller import McpCaller
from memory.services.access import as_itself
from memory.services.agents import opening
from memory.services.sessions import buffers, calling


class Command(WunderlandCommand):
    help = "Serve an agent's tools over MCP on standard input and output."

    def add_arguments(self, parser: CommandParser) -> None:
        add_agent(parser)
        add_session(parser)
        parser.add_argument(
            "--tools", choices=["memory", "buffer", "all"], default="all", help="default: all"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        agent = as_itself(opening.open_agent(options["agent"], self.owner()))
        opening.require_folder(agent)
        session = buffers.checked_session(options["session"])
        from memory.mcp import stdio

        reopen = partial(opening.open_record, agent.record, agent.actor)
        stdio.serve(McpCaller(reopen, session, calling.Way.new_stdio(), options["tools"]))
