from typing import Any

from django.core.management.base import CommandParser

from memory.core.messages import plural
from memory.management.base import WunderlandCommand
from memory.services import llm_endpoint
from memory.services.agents import open_agents
from memory.services.tidying import model_runs, proposals, safe_fixes
from memory.shell.arguments import add_agent, add_memory, add_user


class Command(WunderlandCommand):
    help = (
        "Propose a tidy-up of a memory, and print the proposal's id. Uses a language model if one is set up."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        add_agent(parser)
        add_memory(parser)
        add_user(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        agent = open_agents.open_agent(options["agent"], self.owner(), options["memory"], options["user"])
        request = model_runs.request_for(agent) if llm_endpoint.configured() else None
        if request and request.lines:
            run = model_runs.claim(agent, request, model_runs.latest(agent))
            self.say(
                f"Sending {plural(len(request.lines), 'line')} to {request.endpoint.model} "
                f"at {request.endpoint.url}, with secrets masked."
            )
            proposal = model_runs.carry_out(run, agent, request)
            if run.dropped:
                self.say(f"Discarded {plural(run.dropped, 'suggestion')} that failed our checks.")
        else:
            proposal = proposals.propose(agent, safe_fixes.safe_fixes(agent))
        if proposal is None:
            self.say(safe_fixes.NOTHING_TO_DO)
            return
        effect = safe_fixes.effect(agent, len(proposal.operations), proposal.base, proposal.content)
        self.say(f"Proposed a tidy-up. {effect} Nothing changes until a reviewer approves it in the inbox.")
        self.write_line(str(proposal.pk))
