"""Each of the agent's commands: its arguments, its input and its output.

The work itself is in `services/sessions/commands.py`, which `ask` reaches on this machine or through a
server. A hook starts this module on every turn, so what only one command needs is imported there.
"""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any, Protocol

import webencodings

from memory.core import limits
from memory.core.errors import WunderlandError
from memory.core.messages import plural
from memory.core.text import check_size, decode, turn_message
from memory.shell import hooks, terminal
from memory.shell.arguments import add_agent, add_budget, add_json, add_memory, add_session, add_user


class Ask(Protocol):
    def __call__(self, command: str, **given: Any) -> dict[str, Any]:
        """Do a command's work on the agent. `given` are fields of an `Invocation`."""


class AgentCommand:
    help: str
    runs_in_hooks = False  # so it must fail fast, and never with status 2, which blocks the client
    stays_running = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        raise NotImplementedError

    def run(self, options: Namespace, ask: Ask) -> None:
        raise NotImplementedError

    def start(self, options: Namespace, ask: Ask) -> None:
        self.run(options, ask if options.user is None else partial(ask, user=options.user))

    def prepare(self, parser: ArgumentParser) -> None:
        add_agent(parser)
        add_user(parser)
        self.add_arguments(parser)
        if self.runs_in_hooks:
            parser.error = partial(_refuse_arguments, parser)  # type: ignore[method-assign, assignment]


class ReadCommand(AgentCommand):
    help = "Print an agent's memory."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_memory(parser)

    def run(self, options: Namespace, ask: Ask) -> None:
        found = ask("read", memory=options.memory)
        sys.stdout.write(found["text"])
        _warn(found["warnings"])


class WriteCommand(AgentCommand):
    help = "Replace an agent's memory with the text on standard input."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_memory(parser)
        parser.add_argument(
            "--base-version",
            metavar="V",
            help="the version that the text is based on. Later changes are merged in",
        )
        parser.add_argument("--note", default="", help="a note for the history")

    def run(self, options: Namespace, ask: Ask) -> None:
        data = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
        check_size(len(data), "The input")
        text = decode(data, "The input").text
        saved = ask(
            "write", memory=options.memory, text=text, base_version=options.base_version, note=options.note
        )
        terminal.say(saved["report"])


class PromptCommand(AgentCommand):
    help = "Print the prompt that an agent gets."
    runs_in_hooks = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_budget(parser)
        parser.add_argument(
            "--session",
            metavar="S",
            help="use this session's buffer, and record that the session has seen the prompt",
        )
        parser.add_argument("--query", metavar="TEXT", help="recall the lines that matter for this message")
        add_json(parser)

    def run(self, options: Namespace, ask: Ask) -> None:
        query = options.query and turn_message(options.query)
        found = ask("prompt", session=options.session, budget=options.budget, message=query)
        _print_prompt(found, options.json)


class TurnCommand(AgentCommand):
    help = "Take the user's message on standard input, tick the buffer, and print the prompt."
    runs_in_hooks = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.epilog = (
            "The input may also be the JSON that a hook gets. Its session_id is then the session, and its "
            "prompt is the message. If it has no prompt, as at the start of a conversation, the buffer does "
            "not tick."
        )
        add_budget(parser)
        add_session(parser)
        add_json(parser)

    def run(self, options: Namespace, ask: Ask) -> None:
        text, _ = webencodings.decode(sys.stdin.buffer.read(), "utf-8")
        event = hooks.event_in(text)
        session, message, is_new_window = event or ("", text, False)
        if is_new_window and not options.session:
            ask = partial(ask, new_session=True)
        found = ask(
            "turn",
            session=options.session or session,
            message=message and turn_message(message),
            budget=options.budget,
            from_hook=event is not None,
        )
        _print_prompt(found, options.json)


class ToolCommand(AgentCommand):
    help = "Run one tool call from standard input, as the agent."

    def add_arguments(self, parser: ArgumentParser) -> None:
        from memory.core.tools import table

        example = '{"name": "edit_working_memory", "input": {"append": "- Likes tea"}}'
        parser.epilog = f"A call looks like {example}. The tools are {', '.join(table.TOOLS)}."
        add_session(parser)

    def run(self, options: Namespace, ask: Ask) -> None:
        from memory.core.tools import table

        def call() -> dict[str, Any]:
            data = sys.stdin.buffer.read(limits.REQUEST_BYTES)
            if len(data) == limits.REQUEST_BYTES:
                check_size(len(data), "The call")
            return ask("tool", session=options.session, call=table.load_call(data))

        answer = table.answer(call)
        _print_json(answer)
        if not answer["success"]:
            raise WunderlandError(answer["error"]["message"])


class McpCommand(AgentCommand):
    help = "Serve an agent's tools over MCP on standard input and output."
    stays_running = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_session(parser)
        parser.add_argument(
            "--tools", choices=["memory", "buffer", "all"], default="all", help="default: all"
        )
        parser.add_argument(
            "--with-hooks",
            action="store_true",
            help=(
                "use this if the client's hooks run `turn`: the tools then use the hooks' session, and do "
                "not tick"
            ),
        )

    def run(self, options: Namespace, ask: Ask) -> None:
        session = options.session or (hooks.window_session() if options.with_hooks else "")
        ask = partial(ask, session=session, connection=os.urandom(8).hex())
        read_only = ask("mcp")["read_only"]

        from memory.mcp import stdio
        from memory.mcp.connection import Connection

        connection = Connection(
            call_tool=lambda call: ask("tool", call=call, tools=options.tools),
            read_memory=lambda: ask("tool", call={"name": "read_working_memory"}, news=False)["content"],
            prompt=lambda: ask("prompt")["prompt"]["text"],
            tidy_prompt=lambda: ask("tidy_prompt")["text"],
            read_only=read_only,
        )
        stdio.serve(connection, options.tools, model_ticks=not options.with_hooks)


COMMANDS = {
    "read": ReadCommand(),
    "write": WriteCommand(),
    "prompt": PromptCommand(),
    "turn": TurnCommand(),
    "tool": ToolCommand(),
    "mcp": McpCommand(),
}


def _refuse_arguments(parser: ArgumentParser, message: str) -> None:
    parser.print_usage(sys.stderr)
    parser.exit(1, f"{parser.prog}: error: {message}\n")


def _print_prompt(found: dict[str, Any], as_json: bool) -> None:
    prompt = found["prompt"]
    _warn(found["warnings"])
    if as_json:
        _print_json(prompt)
        return
    sys.stdout.write(prompt["text"])
    if dropped := sum(len(memory["dropped_lines"]) for memory in prompt["memories"]):
        terminal.say(f"The prompt leaves out {plural(dropped, 'line')} (counter: {prompt['counter']}).")
    if found["undelivered"]:
        terminal.say(found["undelivered"])


def _print_json(value: object) -> None:
    sys.stdout.write(json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        terminal.say(f"Warning: {warning}")
