"""What all our commands share."""

import argparse
import json
import re
import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from memory.core import limits
from memory.core.text import check_size, decode
from memory.models import Source
from memory.services import access, database
from memory.services.access import Actor, OpenAgent
from memory.services.writes import writing

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


class WunderlandCommand(BaseCommand):
    """Results go to standard output and messages to standard error. The console script reports errors."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--no-color",
        "--force-color",
    }
    needs_database = True

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        return super().create_parser(prog_name, subcommand.replace("_", "-"), **kwargs)

    def execute(self, *args: Any, **options: Any) -> str | None:
        if self.needs_database:
            database.prepare()
        with database.reporting_faults():
            return super().execute(*args, **options)

    def say(self, message: str) -> None:
        self.stderr.write(message, style_func=str)

    def write_json(self, value: object) -> None:
        self.stdout.write(json.dumps(value, indent=2, ensure_ascii=False))

    def write_line(self, line: str) -> None:
        self.stdout.write(_CONTROL.sub(" ", line))

    def write_table(self, rows: list[list[str]]) -> None:
        """Cells hold users' text, which must not reach the terminal as control codes."""
        rows = [[_CONTROL.sub(" ", cell) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            self.stdout.write("  ".join(map(str.ljust, row, widths)).rstrip())

    def report(self, saved: writing.Saved) -> None:
        self.say(" ".join([f"{saved.status.capitalize()}: version {saved.version}.", *saved.notes]))

    def report_problems(self, agent: OpenAgent) -> None:
        for message in (*agent.snapshot.problems, *agent.snapshot.warnings):
            self.say(f"Warning: {message}")

    def owner(self) -> Actor:
        return Actor.person(access.owner(), Source.COMMAND)


def add_agent(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT", help="the agent's id, as `agents` lists it")


def add_memory(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--memory",
        default="",
        metavar="NAME",
        help="one of its memories, such as USER.md (default: the main one)",
    )


def add_session(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--session", default="", metavar="S", help="the session, which has a buffer of its own"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def standard_input() -> str:
    data = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
    check_size(len(data), "The input")
    return decode(data, "The input").text
