"""Arguments that several commands take, and the check that no option is given twice."""

import re
from argparse import ArgumentParser
from collections.abc import Iterable, Mapping
from itertools import takewhile

from memory.core import parameters

_OPTION = re.compile(r"--([a-z-]+)(?:=|$)")


def refuse_repeats(arguments: Iterable[str], parsed: Mapping[str, object]) -> None:
    """argparse silently keeps the last of `--user a --user b`. An option may repeat if it is a list.

    Options are compared by name, so the parser must not allow abbreviations.
    """
    before_separator = takewhile(lambda word: word != "--", arguments)
    names = [match[1] for word in before_separator if (match := _OPTION.match(word))]
    single = [name for name in names if not isinstance(parsed.get(name.replace("-", "_")), list)]
    parameters.each_once(((f"--{name}", None) for name in single), "option")


def add_agent(parser: ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT", help="the agent's id, as `agents` lists it")


def add_memory(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--memory",
        default="",
        metavar="NAME",
        help="one of the agent's memories, such as USER.md (default: the main one)",
    )


def add_user(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--user", metavar="U", help="one of the agent's users, who has a memory and buffers of their own"
    )


def add_session(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--session", default="", metavar="S", help="the session, which has a buffer of its own"
    )


def add_budget(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--budget",
        type=int,
        metavar="N",
        help="the whole prompt's tokens. The memory's limit is 5%% of N, unless the agent sets its own",
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
