from typing import Any

from django.core.management.base import CommandParser

from memory.core.snapshot import View
from memory.management.base import WunderlandCommand, add_agent, add_json
from memory.services import agents, preview


class Command(WunderlandCommand):
    help = "Print the prompt that an agent gets."

    def add_arguments(self, parser: CommandParser) -> None:
        add_agent(parser)
        parser.add_argument(
            "--budget", type=int, metavar="N", help="a token budget in place of the agent's own"
        )
        parser.add_argument("--session", default="", metavar="S", help="whose buffer to use")
        add_json(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        agent = agents.open_agent(options["agent"])
        agents.require_folder(agent)
        shown = preview.preview(agent, options["session"], budget=options["budget"], view=View.RUNTIME)
        prompt, memory = shown.prompt, shown.prompt.persistent
        self.report_problems(agent)
        if options["json"]:
            persistent = {
                "text": memory.text,
                "tokens": memory.tokens,
                "limit": memory.limit,
                "truncated": memory.truncated,
                "dropped_lines": memory.dropped_lines,
            }
            self.write_json(
                {
                    "text": prompt.text,
                    "counter": prompt.counter,
                    "runtime_section": shown.cut.text,
                    "persistent": persistent,
                }
            )
            return
        self.stdout.write(prompt.text, ending="")
        if memory.truncated:
            self.say(
                f"The prompt leaves out {memory.dropped_label}. Everything fits at a budget of "
                f"{prompt.fitting_budget:,} (counter: {prompt.counter})."
            )
