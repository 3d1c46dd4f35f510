import sys
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from memory.core.errors import WunderlandError
from memory.core.text import check_size
from memory.core.tools import table
from memory.core.tools.workspace import Result
from memory.management.base import WunderlandCommand, add_agent, add_session
from memory.services.access import as_itself
from memory.services.agents import opening
from memory.services.sessions import calling


class Command(WunderlandCommand):
    help = "Run one tool call from standard input, as the agent."

    def add_arguments(self, parser: CommandParser) -> None:
        example = '{"name": "edit_working_memory", "input": {"append": "- Likes tea"}}'
        parser.epilog = f"A call looks like {example}. The tools are {', '.join(table.TOOLS)}."
        add_agent(parser)
        add_session(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        answer = table.answer(lambda: self._call(options["agent"], options["session"]))
        self.write_json(answer)
        if not answer["success"]:
            raise WunderlandError(answer["error"]["message"])

    def _call(self, agent_id: str, session: str) -> Result:
        agent = as_itself(opening.open_agent(agent_id, self.owner()))
        data = sys.stdin.buffer.read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
        if len(data) == settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            check_size(len(data), "The call")
        return calling.call_tool(agent, session, table.load_call(data))
