from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser

from memory.core.messages import plural
from memory.core.runtimes.base import Reach
from memory.management.base import WunderlandCommand, add_agent, add_json
from memory.services.access import as_itself
from memory.services.agents import opening
from memory.services.sessions import buffers, calling


class Command(WunderlandCommand):
    help = "Print the prompt that an agent gets."

    def add_arguments(self, parser: CommandParser) -> None:
        add_agent(parser)
        parser.add_argument(
            "--budget", type=int, metavar="N", help="a token budget in place of the agent's own"
        )
        parser.add_argument(
            "--session", metavar="S", help="use this session's buffer, and count the prompt as shown to it"
        )
        add_json(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        agent = opening.open_agent(options["agent"], self.owner())
        opening.require_folder(agent)
        if options["session"] is None:
            prompt, _ = agent.snapshot.served(
                buffers.load(agent, "").buffer.strongest_first, options["budget"]
            )
        else:
            prompt = calling.serve_prompt(as_itself(agent), options["session"], options["budget"], hook=True)
        self.report_problems(agent)
        if options["json"]:
            self.write_json(asdict(prompt))
            return
        self.stdout.write(prompt.text, ending="")
        if dropped := sum(len(memory.dropped_lines) for memory in prompt.memories):
            self.say(f"The prompt leaves out {plural(dropped, 'line')} (counter: {prompt.counter}).")
        if agent.snapshot.delivery.reach is Reach.NEVER:
            self.say(f"{agent.snapshot.runtime.label}: {agent.snapshot.delivery.reason}")
