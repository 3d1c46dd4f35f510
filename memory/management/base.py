"""What all our commands share."""

import json
import sys
from collections.abc import Sequence
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from memory.core.errors import WunderlandError
from memory.services import database
from memory.services.access import Actor
from memory.shell import terminal
from memory.shell.arguments import refuse_repeats


class WunderlandCommand(BaseCommand):
    """Results go to standard output and messages to standard error. The console script reports errors."""

    requires_system_checks: list[str] = []
    needs_database = True
    _arguments: Sequence[str] = ()  # as typed. `call_command` gives none

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        return super().create_parser(prog_name, subcommand.replace("_", "-"), allow_abbrev=False, **kwargs)

    def add_base_argument(self, parser: CommandParser, *args: Any, **kwargs: Any) -> None:
        """Hide Django's options, such as --verbosity, but keep the defaults that Django reads."""
        parser.set_defaults(**{args[-1].removeprefix("--").replace("-", "_"): kwargs.get("default")})

    def run_from_argv(self, argv: list[str]) -> None:
        self._arguments = argv[2:]
        super().run_from_argv(argv)

    def execute(self, *args: Any, **options: Any) -> str | None:
        refuse_repeats(self._arguments, options)
        if self.needs_database:
            database.prepare()
        with database.reporting_faults():
            return super().execute(*args, **options)

    def say(self, *lines: str) -> None:
        for line in lines:
            self.stderr.write(terminal.plain(line), style_func=str)

    def write_json(self, value: object) -> None:
        self.stdout.write(json.dumps(value, indent=2, ensure_ascii=False))

    def write_line(self, line: str) -> None:
        self.stdout.write(terminal.plain(line))

    def write_table(self, rows: list[list[str]]) -> None:
        rows = [[terminal.plain(cell) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            self.stdout.write("  ".join(map(str.ljust, row, widths)).rstrip())

    def confirm(self, question: str) -> None:
        """Ask for confirmation on a terminal. A script is not asked."""
        if sys.stdin.isatty() and not terminal.agrees(question):
            raise WunderlandError("Nothing was done.")

    def owner(self) -> Actor:
        return Actor.owner()
