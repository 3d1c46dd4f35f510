"""The arguments of `lint`, and all of `lint --file`, which needs no database and starts without Django."""

import json
import sys
from argparse import ArgumentParser
from pathlib import Path

from memory.core.errors import WunderlandError
from memory.core.findings import standalone_files
from memory.core.messages import plural
from memory.core.runtimes.registry import all_runtimes
from memory.shell import terminal
from memory.shell.arguments import add_json, refuse_repeats

HELP = "List the findings in one agent, in all, or in some files. Exits 1 if there are any."


def add_arguments(parser: ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group()
    what.add_argument("agent", nargs="?", metavar="AGENT")
    what.add_argument(
        "--file", nargs="+", action="extend", type=Path, metavar="PATH", help="check files, with no database"
    )
    parser.add_argument(
        "--runtime", choices=all_runtimes(), help="the runtime whose limits apply to the files"
    )
    add_json(parser)


def main(arguments: list[str]) -> None:
    parser = ArgumentParser(prog="wunderland-memory lint", description=HELP, allow_abbrev=False)
    add_arguments(parser)
    options = parser.parse_args(arguments)
    refuse_repeats(arguments, vars(options))
    check_files(options.file, options.runtime, as_json=options.json)


def check_files(paths: list[Path], runtime: str | None, *, as_json: bool) -> None:
    rows = []
    unread = []
    gaps = []
    for path in paths:
        try:
            findings, gap = standalone_files.in_file(path, runtime)
        except WunderlandError as error:
            unread.append(f"{path} could not be checked: {error}")
        else:
            rows += [{"path": str(path), **finding.describe()} for finding in findings]
            gaps.append(gap)
    if as_json:
        sys.stdout.write(json.dumps(rows, indent=2, ensure_ascii=False) + "\n")
    else:
        for row in rows:
            line = f"{row['path']}:{row['line'] or 1}: {row['kind']}: {row['message']}"
            sys.stdout.write(terminal.plain(line) + "\n")
    for gap in filter(None, dict.fromkeys(gaps)):
        terminal.say(gap)
    if rows or unread:
        raise WunderlandError(" ".join([f"{plural(len(rows), 'finding')}.", *unread]))
